; A Python function from an array to its fingerprint. See `fingerprint.py`.

declare i32 @fill_dltensor(ptr, ptr)
declare ptr @PyBytes_FromStringAndSize(ptr, i64)
declare ptr @PyBytes_AsString(ptr)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define ptr @lanewise_fingerprint(ptr %unused, ptr %array) nounwind {
entry:
  %tensor = alloca [SIZEOF_DLTensor x i8], align 8
  %status = call i32 @fill_dltensor(ptr %array, ptr %tensor)
  %is_filled = icmp eq i32 %status, 0
  br i1 %is_filled, label %allocate, label %raise
allocate:
  %ndim.at = address DLTensor.ndim of %tensor
  %ndim = load i32, ptr %ndim.at
  %axes = zext i32 %ndim to i64
  %shape.size = mul i64 %axes, 8
  %strides.start = add i64 %shape.size, SIZEOF_DLTensor
  %size = add i64 %strides.start, %shape.size
  %bytes = call ptr @PyBytes_FromStringAndSize(ptr null, i64 %size)
  %has_room = icmp ne ptr %bytes, null
  br i1 %has_room, label %copy, label %raise
copy: ; the structure without its two pointers, and then what they point to
  %shape = load DLTensor.shape of %tensor
  %strides = load DLTensor.strides of %tensor
  store null to DLTensor.shape of %tensor
  store null to DLTensor.strides of %tensor
  %start = call ptr @PyBytes_AsString(ptr %bytes)
  %shape.to = getelementptr i8, ptr %start, i64 SIZEOF_DLTensor
  %strides.to = getelementptr i8, ptr %start, i64 %strides.start
  call void @llvm.memcpy.p0.p0.i64(ptr %start, ptr %tensor, i64 SIZEOF_DLTensor, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %shape.to, ptr %shape, i64 %shape.size, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %strides.to, ptr %strides, i64 %shape.size, i1 false)
  ret ptr %bytes
raise: ; the call that failed has set the exception
  ret ptr null
}
