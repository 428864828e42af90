; A ring of launches, and the thread that hands them to the driver. See `relay.py`.

declare i64 @PyThread_start_new_thread(ptr, ptr)
declare i32 @cuCtxSetCurrent(ptr)
declare i32 @cuLaunchKernelEx(ptr, ptr, ptr, ptr)
declare i32 @cuGraphLaunch(ptr, ptr)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define internal ptr @slot(ptr %ring, i64 %number) nounwind {
  %slots = address Ring.slots of %ring
  %place = urem i64 %number, SLOTS
  %slot = getelementptr [SIZEOF_Slot x i8], ptr %slots, i64 %place
  ret ptr %slot
}

define internal i32 @launch(ptr %slot) nounwind {
  %extra = alloca [5 x ptr]
  %function = load Slot.function of %slot
  %size.at = address Slot.size of %slot
  %arguments = address Slot.arguments of %slot
  ; CU_LAUNCH_PARAM_BUFFER_POINTER, the buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, its size, the end
  %some = insertvalue [5 x ptr] [ptr inttoptr (i64 1 to ptr), ptr null, ptr inttoptr (i64 2 to ptr), ptr null, ptr null], ptr %arguments, 1
  %all = insertvalue [5 x ptr] %some, ptr %size.at, 3
  store [5 x ptr] %all, ptr %extra
  %status = call i32 @cuLaunchKernelEx(ptr %slot, ptr %function, ptr null, ptr %extra)
  ret i32 %status
}

; Makes a launch from the caller's thread, after those that were added. Returns its status.
define i32 @lanewise_send(ptr %ring, ptr %launch) nounwind {
  %added = load Ring.added of %ring
  call void @wait_until_sent(ptr %ring, i64 %added)
  %status = call i32 @launch(ptr %launch)
  ret i32 %status
}

define i32 @lanewise_send_graph(ptr %ring, ptr %graph) nounwind {
  %added = load Ring.added of %ring
  call void @wait_until_sent(ptr %ring, i64 %added)
  %stream = load Ring.stream of %ring
  %status = call i32 @cuGraphLaunch(ptr %graph, ptr %stream)
  ret i32 %status
}

; Adds a launch, and starts the thread if it is not running. One caller at a time.
define void @lanewise_relay(ptr %ring, ptr %launch, i32 %bytes) nounwind {
entry:
  %added.at = address Ring.added of %ring
  %running.at = address Ring.is_running of %ring
  %added = load Ring.added of %ring
  %must_be_sent = sub i64 %added, SLOTS
  %and_one = add i64 %must_be_sent, 1
  call void @wait_until_sent(ptr %ring, i64 %and_one)
  %slot = call ptr @slot(ptr %ring, i64 %added)
  %length = zext i32 %bytes to i64
  call void @llvm.memcpy.p0.p0.i64(ptr %slot, ptr %launch, i64 %length, i1 false)
  %next = add i64 %added, 1
  store atomic i64 %next, ptr %added.at seq_cst, align 8
  %was_running = atomicrmw xchg ptr %running.at, i64 1 seq_cst
  %is_stopped = icmp eq i64 %was_running, 0
  br i1 %is_stopped, label %start, label %end
start:
  %thread = call i64 @PyThread_start_new_thread(ptr @serve, ptr %ring)
  %failed = icmp eq i64 %thread, -1
  br i1 %failed, label %do_it_here, label %end
do_it_here:
  call void @serve(ptr %ring)
  br label %end
end:
  ret void
}

; Waits until the driver has all that was added. Returns the first status that was not success.
define i64 @lanewise_flush(ptr %ring) nounwind {
  %added.at = address Ring.added of %ring
  %added = load atomic i64, ptr %added.at acquire, align 8
  call void @wait_until_sent(ptr %ring, i64 %added)
  %status.at = address Ring.status of %ring
  %status = atomicrmw xchg ptr %status.at, i64 0 seq_cst
  ret i64 %status
}

define internal void @wait_until_sent(ptr %ring, i64 %count) nounwind {
entry:
  %sent.at = address Ring.sent of %ring
  br label %look
look:
  %sent = load atomic i64, ptr %sent.at acquire, align 8
  %is_behind = icmp slt i64 %sent, %count
  br i1 %is_behind, label %spin, label %end
spin:
  PAUSE
  br label %look
end:
  ret void
}

; The thread's life. It ends once it has found nothing to do for a while.
define internal void @serve(ptr %ring) nounwind {
entry:
  %added.at = address Ring.added of %ring
  %sent.at = address Ring.sent of %ring
  %running.at = address Ring.is_running of %ring
  %context = load Ring.context of %ring
  call i32 @cuCtxSetCurrent(ptr %context)
  br label %look
look:
  %spins = phi i64 [ 0, %entry ], [ 0, %send ], [ %more_spins, %spin ], [ 0, %resume ]
  %sent = load atomic i64, ptr %sent.at acquire, align 8
  %added = load atomic i64, ptr %added.at acquire, align 8
  %has_work = icmp slt i64 %sent, %added
  br i1 %has_work, label %send, label %spin
send:
  %slot = call ptr @slot(ptr %ring, i64 %sent)
  %status = call i32 @launch(ptr %slot)
  %status.word = zext i32 %status to i64
  %status.at = address Ring.status of %ring
  cmpxchg ptr %status.at, i64 0, i64 %status.word monotonic monotonic
  %next = add i64 %sent, 1
  store atomic i64 %next, ptr %sent.at release, align 8
  br label %look
spin:
  PAUSE
  %more_spins = add i64 %spins, 1
  %is_patient = icmp ult i64 %more_spins, 8000
  br i1 %is_patient, label %look, label %stop
stop: ; a launch that was added just now may have found the flag still set
  store atomic i64 0, ptr %running.at seq_cst, align 8
  %latest = load atomic i64, ptr %added.at seq_cst, align 8
  %missed_one = icmp slt i64 %sent, %latest
  br i1 %missed_one, label %resume, label %end
resume:
  %was_running = atomicrmw xchg ptr %running.at, i64 1 seq_cst
  %is_ours = icmp eq i64 %was_running, 0
  br i1 %is_ours, label %look, label %end
end:
  ret void
}
