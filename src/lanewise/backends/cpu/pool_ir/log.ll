; A job's log of failures and prints: a Log, then a LogRecord and its values for each.

declare ptr @PyMem_RawRealloc(ptr, i64)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

; Kernels call this. A failure is left out if a lower item has failed.
define void @lanewise_report(ptr %thread, i64 %site, i64 %item, i64 %count, ptr %values, i64 %rank) nounwind {
entry:
  %running = load Thread.job of %thread
  %job = load Job.launch of %running
  %lock.at = address Job.log_lock of %job
  %lowest.at = address Job.lowest_failure of %job
  %is_print = icmp eq i64 %rank, 0
  br i1 %is_print, label %lock, label %compare
compare:
  %lowest = load atomic i64, ptr %lowest.at monotonic, align 8
  %is_lower = icmp ule i64 %item, %lowest
  br i1 %is_lower, label %lower, label %end
lower:
  atomicrmw umin ptr %lowest.at, i64 %item monotonic
  br label %lock
lock:
  %was_locked = atomicrmw xchg ptr %lock.at, i64 1 acquire
  %is_busy = icmp ne i64 %was_locked, 0
  br i1 %is_busy, label %lock, label %reserve
reserve:
  %value_bytes = mul i64 %count, 8
  %bytes = add i64 %value_bytes, SIZEOF_LogRecord
  %record = call ptr @extend_log(ptr %job, i64 %bytes)
  %failed = icmp eq ptr %record, null
  br i1 %failed, label %starve, label %fill
starve:
  %starved.at = address Job.starved of %job
  store atomic i64 STARVED, ptr %starved.at monotonic, align 8
  br label %unlock
fill:
  store %site to LogRecord.site of %record
  store %item to LogRecord.item of %record
  store %rank to LogRecord.rank of %record
  store %count to LogRecord.count of %record
  %tail = getelementptr i8, ptr %record, i64 SIZEOF_LogRecord
  call void @llvm.memcpy.p0.p0.i64(ptr %tail, ptr %values, i64 %value_bytes, i1 false)
  br label %unlock
unlock:
  store atomic i64 0, ptr %lock.at release, align 8
  br label %end
end:
  ret void
}

; Room for so many more bytes at the end of the log, or null if there is no memory.
define internal ptr @extend_log(ptr %job, i64 %bytes) nounwind {
entry:
  %old = load Job.log of %job
  %is_first = icmp eq ptr %old, null
  br i1 %is_first, label %measure, label %read
read:
  %old_used = load Log.used of %old
  %old_capacity = load Log.capacity of %old
  br label %measure
measure:
  %used = phi i64 [ SIZEOF_Log, %entry ], [ %old_used, %read ]
  %capacity = phi i64 [ 0, %entry ], [ %old_capacity, %read ]
  %needed = add i64 %used, %bytes
  %fits = icmp ule i64 %needed, %capacity
  br i1 %fits, label %extend, label %grow
grow:
  %doubled = mul i64 %needed, 2
  %grown = call ptr @PyMem_RawRealloc(ptr %old, i64 %doubled)
  %failed = icmp eq ptr %grown, null
  br i1 %failed, label %fail, label %adopt
fail:
  ret ptr null
adopt:
  store %grown to Job.log of %job
  store %doubled to Log.capacity of %grown
  br label %extend
extend:
  %log = phi ptr [ %old, %measure ], [ %grown, %adopt ]
  store %needed to Log.used of %log
  %room = getelementptr i8, ptr %log, i64 %used
  ret ptr %room
}
