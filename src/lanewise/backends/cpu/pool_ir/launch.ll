; Runs launches. This is compiled code so that a launch, or a whole batch of them, costs one call
; from Python. Threads, locks and memory come from CPython's portable C API.
;
; A launch is a job of numbered tasks (work-groups, or vectors of work-items). The caller and the
; workers take chunks of them from one counter. One job at a time has the workers; a caller that
; finds them taken works alone. A kernel may make a job of one of its loops, which then shares the
; launch's log and is cancelled with it.
;
; The structures are defined in `pool.py`. `native/handwritten.py` expands the lines that name fields.

@lanewise_taken = global i64 0 ; whether a job has the workers
@job = internal global [SIZEOF_Job x i8] zeroinitializer, align 64

declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
@lanewise_checkpoint = external global i8 ; the Python function `interrupts.check`
declare ptr @PyObject_CallNoArgs(ptr)
declare void @Py_DecRef(ptr)
declare ptr @PyErr_NoMemory()
declare ptr @PyMem_RawMalloc(i64)
declare void @PyMem_RawFree(ptr)
declare i32 @timespec_get(ptr, i32)
declare i64 @llvm.umin.i64(i64, i64)
declare i64 @llvm.umax.i64(i64, i64)

; Runs one launch. Called with the GIL. Returns its log, or null if that is empty or an error is set.
define ptr @lanewise_launch(ptr %kernel, ptr %words, i32 %limit) nounwind {
  %thread = alloca [SIZEOF_Thread x i8], align 8
  call void @release_gil(ptr %thread)
  %log = call ptr @run_job(ptr %thread, ptr %kernel, ptr %words, i32 %limit, ptr null)
  %result = call ptr @take_gil(ptr %thread, ptr %log)
  ret ptr %result
}

; Runs a batch from where `progress` stands. It stops early at a null kernel, which is a step for
; Python, and at a launch that fails or prints. That launch is not counted as done.
define ptr @lanewise_run_batch(ptr %kernels, ptr %all_words, i32 %count, ptr %progress, i32 %limit) nounwind {
entry:
  %thread = alloca [SIZEOF_Thread x i8], align 8
  call void @release_gil(ptr %thread)
  %length = zext i32 %count to i64
  %first = load Progress.done of %progress
  %total = load Progress.total of %progress
  %times = load Progress.times of %progress
  %done.at = address Progress.done of %progress
  %is_timed = icmp ne ptr %times, null
  %first_place = urem i64 %first, %length
  br label %each
each:
  %step = phi i64 [ %first, %entry ], [ %next_step, %count_it ]
  %place = phi i64 [ %first_place, %entry ], [ %next_place, %count_it ]
  %kernel.at = getelementptr ptr, ptr %kernels, i64 %place
  %kernel = load ptr, ptr %kernel.at
  %is_native = icmp ne ptr %kernel, null
  %is_left = icmp ult i64 %step, %total
  %goes_on = and i1 %is_native, %is_left
  br i1 %goes_on, label %run, label %end
run:
  %words.at = getelementptr ptr, ptr %all_words, i64 %place
  %words = load ptr, ptr %words.at
  %began = call i64 @nanoseconds(i1 %is_timed)
  %log = call ptr @run_job(ptr %thread, ptr %kernel, ptr %words, i32 %limit, ptr null)
  br i1 %is_timed, label %time_it, label %look
time_it:
  %ended = call i64 @nanoseconds(i1 true)
  %elapsed = sub i64 %ended, %began
  %elapsed.real = sitofp i64 %elapsed to double
  %seconds = fdiv double %elapsed.real, 1.0e9
  %seconds.at = getelementptr double, ptr %times, i64 %step
  store double %seconds, ptr %seconds.at
  br label %look
look:
  %trouble = load Thread.trouble of %thread
  %is_fine = icmp eq i64 %trouble, 0
  %is_silent = icmp eq ptr %log, null
  %is_done = and i1 %is_fine, %is_silent
  br i1 %is_done, label %count_it, label %end
count_it:
  %next_step = add i64 %step, 1
  store atomic i64 %next_step, ptr %done.at release, align 8
  %following = add i64 %place, 1
  %wraps = icmp eq i64 %following, %length
  %next_place = select i1 %wraps, i64 0, i64 %following
  %is_stopped = call i1 @check_now_and_then(ptr %thread, i64 %next_step)
  br i1 %is_stopped, label %end, label %each
end:
  %last_log = phi ptr [ null, %each ], [ %log, %look ], [ null, %count_it ]
  %result = call ptr @take_gil(ptr %thread, ptr %last_log)
  ret ptr %result
}

; Kernels call this for a large loop, whose trips are word 0 of `words`. It returns zero unless some
; were left out, because the launch was cancelled or memory ran out.
define i64 @lanewise_run_loop(ptr %thread, ptr %entry, ptr %words, i64 %width, i64 %cost, i64 %scratch_bytes) nounwind {
  %loop = alloca [SIZEOF_NativeKernel x i8], align 8
  %running = load Thread.job of %thread
  %launch = load Job.launch of %running
  %kernel = load Job.kernel of %launch
  %most = load NativeKernel.most_threads of %kernel
  %limit.wide = load Job.thread_limit of %launch
  %limit = trunc i64 %limit.wide to i32
  %shape.at = address NativeKernel.task_shape of %loop
  %shape = insertelement <3 x i64> <i64 1, i64 1, i64 1>, i64 %width, i64 0
  store <3 x i64> %shape, ptr %shape.at, align 8
  store %entry to NativeKernel.entry of %loop
  store %scratch_bytes to NativeKernel.scratch_bytes of %loop
  store %cost to NativeKernel.cost of %loop
  store %most to NativeKernel.most_threads of %loop
  store 0 to NativeKernel.waits of %loop
  store null to NativeKernel.estimate of %loop
  call ptr @run_job(ptr %thread, ptr %loop, ptr %words, i32 %limit, ptr %launch)
  store %running to Thread.job of %thread
  %cancelled = load Job.cancelled of %launch
  %starved = load Job.starved of %launch
  %is_cut_short = or i64 %cancelled, %starved
  ret i64 %is_cut_short
}

; An entry whose tasks are ranges of another entry's, and stay on one thread each. After its three
; sizes, its words hold that entry, the two ends of each range, and then that entry's words.
define void @lanewise_run_bands(ptr %words, ptr %thread, ptr %scratch, i64 %begin, i64 %end) nounwind {
entry:
  %job = load Thread.job of %thread
  %limit.at = address Job.thread_limit of %job
  store atomic i64 1, ptr %limit.at monotonic, align 8 ; for the kernel's own loops
  %count = load i64, ptr %words, align 1
  %run.at = getelementptr i64, ptr %words, i64 3
  %run = load ptr, ptr %run.at, align 1
  %ranges = getelementptr i64, ptr %words, i64 4
  %its_words = getelementptr [2 x i64], ptr %ranges, i64 %count
  br label %each
each:
  %band = phi i64 [ %begin, %entry ], [ %next, %each ]
  %range.at = getelementptr [2 x i64], ptr %ranges, i64 %band
  %range = load [2 x i64], ptr %range.at, align 1
  %first = extractvalue [2 x i64] %range, 0
  %stop = extractvalue [2 x i64] %range, 1
  call void %run(ptr %its_words, ptr %thread, ptr %scratch, i64 %first, i64 %stop)
  %next = add i64 %band, 1
  %more = icmp ult i64 %next, %end
  br i1 %more, label %each, label %done
done:
  ret void
}

define internal i64 @nanoseconds(i1 %is_wanted) nounwind {
entry:
  %now = alloca { i64, i64 }
  br i1 %is_wanted, label %read, label %skip
skip:
  ret i64 0
read:
  call i32 @timespec_get(ptr %now, i32 1)
  %parts = load { i64, i32 }, ptr %now
  %seconds = extractvalue { i64, i32 } %parts, 0
  %fraction = extractvalue { i64, i32 } %parts, 1
  %whole = mul i64 %seconds, 1000000000
  %rest = zext i32 %fraction to i64
  %total = add i64 %whole, %rest
  ret i64 %total
}

define internal void @release_gil(ptr %thread) nounwind {
  %state = call ptr @PyEval_SaveThread()
  store %state to Thread.python_state of %thread
  store FUEL to Thread.fuel of %thread
  store 0 to Thread.trouble of %thread
  store 0 to Thread.number of %thread
  ret void
}

; Returns `log`, unless there was trouble. Then a Python error is set.
define internal ptr @take_gil(ptr %thread, ptr %log) nounwind {
entry:
  %state = load Thread.python_state of %thread
  call void @PyEval_RestoreThread(ptr %state)
  %trouble = load Thread.trouble of %thread
  switch i64 %trouble, label %fine [ i64 INTERRUPTED, label %fail  i64 STARVED, label %no_memory ]
fine:
  ret ptr %log
no_memory:
  call ptr @PyErr_NoMemory()
  br label %fail
fail:
  call void @PyMem_RawFree(ptr %log)
  ret ptr null
}

; The number of tasks: the global size over a task's, rounded up, in each of the three dimensions.
define internal i64 @count_tasks(ptr %kernel, ptr %words) nounwind {
entry:
  %shape = address NativeKernel.task_shape of %kernel
  br label %each
each:
  %dim = phi i64 [ 0, %entry ], [ %next, %each ]
  %so_far = phi i64 [ 1, %entry ], [ %tasks, %each ]
  %size.at = getelementptr i64, ptr %words, i64 %dim
  %size = load i64, ptr %size.at, align 1
  %per_task.at = getelementptr i64, ptr %shape, i64 %dim
  %per_task = load i64, ptr %per_task.at
  %last = sub i64 %size, 1
  %before_last = udiv i64 %last, %per_task
  %along = add i64 %before_last, 1
  %tasks = mul i64 %so_far, %along
  %next = add i64 %dim, 1
  %more = icmp ult i64 %next, 3
  br i1 %more, label %each, label %end
end:
  ret i64 %tasks
}

; How many parts of 20,000 ops or so a job has. For less, another thread costs more than it gains.
define internal i64 @count_parts(ptr %kernel, ptr %words, i64 %tasks) nounwind {
entry:
  %fixed = load NativeKernel.cost of %kernel
  %estimate = load NativeKernel.estimate of %kernel
  %is_fixed = icmp eq ptr %estimate, null
  br i1 %is_fixed, label %divide, label %ask
ask:
  %estimated = call i64 %estimate(ptr %words)
  br label %divide
divide:
  %cost = phi i64 [ %fixed, %entry ], [ %estimated, %ask ]
  %some_tasks = call i64 @llvm.umin.i64(i64 %tasks, i64 16777216) ; so that the product fits
  %ops = mul i64 %some_tasks, %cost
  %parts = udiv i64 %ops, 20000
  ret i64 %parts
}

; If tasks may wait for each other, up to 64 of them get a thread each.
define internal i64 @count_threads(ptr %kernel, i64 %tasks, i64 %parts, i32 %limit) nounwind {
  %most = load NativeKernel.most_threads of %kernel
  %waits = load NativeKernel.waits of %kernel
  %useful = call i64 @llvm.umin.i64(i64 %parts, i64 %tasks)
  %limit.wide = zext i32 %limit to i64
  %allowed = call i64 @llvm.umin.i64(i64 %most, i64 %limit.wide)
  %usual = call i64 @llvm.umin.i64(i64 %allowed, i64 %useful)
  %may_wait = icmp ne i64 %waits, 0
  %are_few = icmp ule i64 %tasks, 64
  %together = and i1 %may_wait, %are_few
  %threads = select i1 %together, i64 %tasks, i64 %usual
  ret i64 %threads
}

; Runs a job with the workers, if it is worth it and they are free. Returns its log.
; `launch` is null unless the job is a loop.
define internal ptr @run_job(ptr %thread, ptr %kernel, ptr %words, i32 %limit, ptr %launch) nounwind {
entry:
  %own = alloca [SIZEOF_Job x i8], align 8
  %tasks = call i64 @count_tasks(ptr %kernel, ptr %words)
  %parts = call i64 @count_parts(ptr %kernel, ptr %words, i64 %tasks)
  %threads = call i64 @count_threads(ptr %kernel, i64 %tasks, i64 %parts, i32 %limit)
  %several = icmp ugt i64 %threads, 1
  br i1 %several, label %take, label %alone
take:
  %was_taken = atomicrmw xchg ptr @lanewise_taken, i64 1 acquire
  %is_free = icmp eq i64 %was_taken, 0
  br i1 %is_free, label %shared, label %alone
alone:
  call void @start_job(ptr %thread, ptr %own, ptr %kernel, ptr %words, i64 %tasks, i64 %tasks, i32 %limit, ptr %launch)
  call void @run_chunks(ptr %thread)
  %own_log = call ptr @end_job(ptr %thread)
  ret ptr %own_log
shared:
  %most_chunks = mul i64 %threads, 32
  %some_parts = call i64 @llvm.umax.i64(i64 %parts, i64 1)
  %chunks = call i64 @llvm.umin.i64(i64 %most_chunks, i64 %some_parts)
  %chunk = udiv i64 %tasks, %chunks
  call void @start_job(ptr %thread, ptr @job, ptr %kernel, ptr %words, i64 %tasks, i64 %chunk, i32 %limit, ptr %launch)
  store %threads to Job.threads of @job
  call void @invite_workers(i64 %threads)
  call void @run_chunks(ptr %thread)
  call void @wait_for_workers(ptr %thread)
  %log = call ptr @end_job(ptr %thread)
  store atomic i64 0, ptr @lanewise_taken release, align 8
  ret ptr %log
}

; Tasks that may wait for each other are taken one at a time, and so start in order.
define internal void @start_job(ptr %thread, ptr %job, ptr %kernel, ptr %words, i64 %tasks, i64 %share, i32 %limit, ptr %outer) nounwind {
  %waits = load NativeKernel.waits of %kernel
  %may_wait = icmp ne i64 %waits, 0
  %usual = call i64 @llvm.umax.i64(i64 %share, i64 1)
  %chunk = select i1 %may_wait, i64 1, i64 %usual
  %is_launch = icmp eq ptr %outer, null
  %launch = select i1 %is_launch, ptr %job, ptr %outer
  %limit.wide = zext i32 %limit to i64
  store %job to Thread.job of %thread
  store %launch to Job.launch of %job
  store %limit.wide to Job.thread_limit of %job
  store %kernel to Job.kernel of %job
  store %words to Job.words of %job
  store %tasks to Job.tasks of %job
  store %chunk to Job.chunk of %job
  store 0 to Job.next_task of %job
  store 0 to Job.cancelled of %job
  store 0 to Job.starved of %job
  store null to Job.log of %job
  store 0 to Job.log_lock of %job
  store -1 to Job.lowest_failure of %job
  ret void
}

define internal ptr @end_job(ptr %thread) nounwind {
  %job = load Thread.job of %thread
  %starved = load Job.starved of %job
  %before = load Thread.trouble of %thread
  %was_fine = icmp eq i64 %before, 0
  %trouble = select i1 %was_fine, i64 %starved, i64 %before
  store %trouble to Thread.trouble of %thread
  %log = load Job.log of %job
  ret ptr %log
}

; Runs chunks until none is left. A kernel's entry takes (words, thread, scratch, begin, end).
define internal void @run_chunks(ptr %thread) nounwind {
entry:
  %job = load Thread.job of %thread
  %kernel = load Job.kernel of %job
  %words = load Job.words of %job
  %tasks = load Job.tasks of %job
  %chunk = load Job.chunk of %job
  %launch = load Job.launch of %job
  %cancelled.at = address Job.cancelled of %launch
  %next.at = address Job.next_task of %job
  %run = load NativeKernel.entry of %kernel
  %bytes = load NativeKernel.scratch_bytes of %kernel
  %needs_none = icmp eq i64 %bytes, 0
  br i1 %needs_none, label %align, label %allocate
allocate:
  %padded = add i64 %bytes, 64
  %allocated = call ptr @PyMem_RawMalloc(i64 %padded)
  %failed = icmp eq ptr %allocated, null
  br i1 %failed, label %starve, label %align
starve:
  %starved.at = address Job.starved of %launch
  store atomic i64 STARVED, ptr %starved.at monotonic, align 8
  ret void
align:
  %block = phi ptr [ null, %entry ], [ %allocated, %allocate ]
  %address = ptrtoint ptr %block to i64
  %negated = sub i64 0, %address
  %gap = and i64 %negated, 63
  %scratch = getelementptr i8, ptr %block, i64 %gap
  br label %take
take:
  %begin = atomicrmw add ptr %next.at, i64 %chunk monotonic
  %cancelled = load atomic i64, ptr %cancelled.at monotonic, align 8
  %is_left = icmp ult i64 %begin, %tasks
  %is_wanted = icmp eq i64 %cancelled, 0
  %goes_on = and i1 %is_left, %is_wanted
  br i1 %goes_on, label %work, label %end
work:
  %past = add i64 %begin, %chunk
  %stop = call i64 @llvm.umin.i64(i64 %past, i64 %tasks)
  call void %run(ptr %words, ptr %thread, ptr %scratch, i64 %begin, i64 %stop)
  %was_last = icmp eq i64 %stop, %tasks
  br i1 %was_last, label %end, label %take
end:
  call void @PyMem_RawFree(ptr %block)
  ret void
}

; Kernels call this every few milliseconds, and stop if the result is not zero. The caller looks
; for Ctrl-C here, and cancels the job if it finds one.
define i32 @lanewise_poll(ptr %thread) nounwind {
entry:
  %job = load Thread.job of %thread
  %launch = load Job.launch of %job
  %state = load Thread.python_state of %thread
  %cancelled.at = address Job.cancelled of %launch
  %cancelled = load atomic i64, ptr %cancelled.at monotonic, align 8
  %is_running = icmp eq i64 %cancelled, 0
  %is_caller = icmp ne ptr %state, null
  %must_look = and i1 %is_running, %is_caller
  br i1 %must_look, label %look, label %answer
answer:
  %flag = trunc i64 %cancelled to i32
  ret i32 %flag
look:
  %raised = call i1 @check_for_interrupt(ptr %thread)
  %raised.word = zext i1 %raised to i64
  store atomic i64 %raised.word, ptr %cancelled.at monotonic, align 8
  %raised.flag = zext i1 %raised to i32
  ret i32 %raised.flag
}

; For batches of launches that are each too short to poll.
define internal i1 @check_now_and_then(ptr %thread, i64 %step) nounwind {
entry:
  %phase = and i64 %step, 16383
  %is_due = icmp eq i64 %phase, 0
  br i1 %is_due, label %look, label %skip
skip:
  ret i1 false
look:
  %raised = call i1 @check_for_interrupt(ptr %thread)
  ret i1 %raised
}

; Enters a Python function, which runs signal handlers. True if that raised an exception.
define internal i1 @check_for_interrupt(ptr %thread) nounwind {
  %state = load Thread.python_state of %thread
  call void @PyEval_RestoreThread(ptr %state)
  %returned = call ptr @PyObject_CallNoArgs(ptr @lanewise_checkpoint)
  call void @Py_DecRef(ptr %returned)
  call ptr @PyEval_SaveThread()
  %raised = icmp eq ptr %returned, null
  %trouble = select i1 %raised, i64 INTERRUPTED, i64 0
  store %trouble to Thread.trouble of %thread
  ret i1 %raised
}
