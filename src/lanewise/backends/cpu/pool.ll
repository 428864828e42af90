; The thread pool. It is compiled code so that a launch costs one call from Python, and so that
; idle workers need no GIL. Threads, locks and memory come from CPython's portable C API.
;
; A launch is a job of numbered tasks (work-groups, or vectors of work-items). The caller and the
; workers take chunks of them from one counter. One job at a time has the pool; a caller that finds
; it taken works alone. `pool.py` fills in the two upper-case words, and mirrors
; %Kernel, %Log and %Record.

; entry, scratch bytes, ops per task, most threads, items per task in each dimension, whether a
; task may wait for another
%Kernel = type { ptr, i64, i64, i64, [3 x i64], i64 }
; 0 kernel, 1 words, 2 tasks, 3 chunk, 4 cancelled, 5 log lock, 6 log, 7 lowest failed item,
; 8 out of memory, 9 threads; then, on a cache line of its own, 11 the next task
%Job = type { ptr, ptr, i64, i64, i64, i64, ptr, i64, i64, i64, [6 x i64], i64, [7 x i64] }
; 0 job, 1 the saved Python thread state (null in a worker), 2 the ops left until the next poll
%Thread = type { ptr, ptr, i64 }
; words used, capacity, then records
%Log = type { i64, i64 }
; site, item, number of values, then the values
%Record = type { i64, i64, i64 }
; parked, the lock that it sleeps on
%Sleeper = type { i64, ptr }

@lanewise_taken = global i64 0
@lanewise_started = global i64 0          ; workers
@lanewise_open = global i64 0, align 64   ; the number of the job that workers may join, or 0
@lanewise_inside = global i64 0, align 64 ; workers in the job
@jobs = internal global i64 0, align 64
@job = internal global %Job zeroinitializer, align 64
@sleepers = internal global [MAX_THREADS x %Sleeper] zeroinitializer
@nap = internal global ptr null           ; a lock that is never free, for timed sleeps

declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
@lanewise_checkpoint = external global i8 ; a Python function that does nothing

declare ptr @PyObject_CallNoArgs(ptr)
declare void @Py_DecRef(ptr)
declare ptr @PyErr_NoMemory()
declare ptr @PyMem_RawMalloc(i64)
declare ptr @PyMem_RawRealloc(ptr, i64)
declare void @PyMem_RawFree(ptr)
declare i64 @PyThread_start_new_thread(ptr, ptr)
declare ptr @PyThread_allocate_lock()
declare i32 @PyThread_acquire_lock(ptr, i32)
declare i32 @PyThread_acquire_lock_timed(ptr, i64, i32)
declare void @PyThread_release_lock(ptr)

; Runs a kernel. Called with the GIL. Returns the log, or null if it is empty or an error is set.
define ptr @lanewise_launch(ptr %kernel, ptr %words, i32 %limit) nounwind {
entry:
  %own = alloca %Job
  %thread = alloca %Thread
  br label %count
count:
  %dim = phi i64 [ 0, %entry ], [ %dim.next, %count ]
  %product = phi i64 [ 1, %entry ], [ %tasks, %count ]
  %size.at = getelementptr i64, ptr %words, i64 %dim
  %size = load i64, ptr %size.at, align 1
  %per.at = getelementptr %Kernel, ptr %kernel, i64 0, i32 4, i64 %dim
  %per = load i64, ptr %per.at
  %last = sub i64 %size, 1
  %before = udiv i64 %last, %per
  %along = add i64 %before, 1
  %tasks = mul i64 %product, %along
  %dim.next = add i64 %dim, 1
  %more = icmp ult i64 %dim.next, 3
  br i1 %more, label %count, label %plan
plan:
  ; One thread for each 20,000 ops or so: below that, waking another costs more than it gains.
  %cost.at = getelementptr %Kernel, ptr %kernel, i64 0, i32 2
  %cost = load i64, ptr %cost.at
  %some = call i64 @llvm.umin.i64(i64 %tasks, i64 16777216)
  %ops = mul i64 %some, %cost
  %worth = udiv i64 %ops, 20000
  %most.at = getelementptr %Kernel, ptr %kernel, i64 0, i32 3
  %most = load i64, ptr %most.at
  %limit.wide = zext i32 %limit to i64
  %allowed = call i64 @llvm.umin.i64(i64 %most, i64 %limit.wide)
  %useful = call i64 @llvm.umin.i64(i64 %worth, i64 %tasks)
  %usual = call i64 @llvm.umin.i64(i64 %allowed, i64 %useful)
  ; Tasks that may wait for each other start one at a time and in order; up to 64 run all at once.
  %waits.at = getelementptr %Kernel, ptr %kernel, i64 0, i32 5
  %waits.word = load i64, ptr %waits.at
  %waits = icmp ne i64 %waits.word, 0
  %few = icmp ule i64 %tasks, 64
  %together = and i1 %waits, %few
  %threads = select i1 %together, i64 %tasks, i64 %usual
  %several = icmp ugt i64 %threads, 1
  br i1 %several, label %take, label %describe
take:
  %was = atomicrmw xchg ptr @lanewise_taken, i64 1 acquire
  %free = icmp eq i64 %was, 0
  br label %describe
describe:
  %pooled = phi i1 [ false, %plan ], [ %free, %take ]
  %job = select i1 %pooled, ptr @job, ptr %own
  %parts.pooled = mul i64 %threads, 32
  %parts = select i1 %pooled, i64 %parts.pooled, i64 1
  %share = udiv i64 %tasks, %parts
  %portion = call i64 @llvm.umax.i64(i64 %share, i64 1)
  %chunk = select i1 %waits, i64 1, i64 %portion
  %j0 = insertvalue %Job zeroinitializer, ptr %kernel, 0
  %j1 = insertvalue %Job %j0, ptr %words, 1
  %j2 = insertvalue %Job %j1, i64 %tasks, 2
  %j3 = insertvalue %Job %j2, i64 %chunk, 3
  %j4 = insertvalue %Job %j3, i64 -1, 7
  %j5 = insertvalue %Job %j4, i64 %threads, 9
  store %Job %j5, ptr %job
  br i1 %pooled, label %invite, label %work
invite:
  call void @invite(i64 %threads)
  br label %work
work:
  %state = call ptr @PyEval_SaveThread()
  %t0 = insertvalue %Thread { ptr null, ptr null, i64 4194304 }, ptr %job, 0
  %t1 = insertvalue %Thread %t0, ptr %state, 1
  store %Thread %t1, ptr %thread
  call void @drain(ptr %thread)
  br i1 %pooled, label %join, label %collect
join:
  call void @join(ptr %thread)
  br label %collect
collect:
  %done = load %Job, ptr %job
  br i1 %pooled, label %release, label %back
release:
  store atomic i64 0, ptr @lanewise_taken release, align 8
  br label %back
back:
  call void @PyEval_RestoreThread(ptr %state)
  %log = extractvalue %Job %done, 6
  %cancelled = extractvalue %Job %done, 4
  %starved = extractvalue %Job %done, 8
  %either = or i64 %cancelled, %starved
  %fine = icmp eq i64 %either, 0
  br i1 %fine, label %succeed, label %fail
succeed:
  ret ptr %log
fail:
  call void @PyMem_RawFree(ptr %log)
  %raised = icmp ne i64 %cancelled, 0
  br i1 %raised, label %failed, label %no_memory
no_memory:
  call ptr @PyErr_NoMemory()
  br label %failed
failed:
  ret ptr null
}

; Opens the job, and starts or wakes the workers that it needs.
define internal void @invite(i64 %threads) nounwind {
entry:
  %jobs = load i64, ptr @jobs
  %number = add i64 %jobs, 1
  store i64 %number, ptr @jobs
  store atomic i64 %number, ptr @lanewise_open seq_cst, align 8
  br label %each
each:
  %worker = phi i64 [ 1, %entry ], [ %following, %next ]
  %parked = getelementptr %Sleeper, ptr @sleepers, i64 %worker
  %lock.at = getelementptr %Sleeper, ptr @sleepers, i64 %worker, i32 1
  %started = load i64, ptr @lanewise_started
  %exists = icmp ule i64 %worker, %started
  br i1 %exists, label %look, label %start
start:
  %lock = call ptr @held_lock()
  store ptr %lock, ptr %lock.at
  store i64 0, ptr %parked
  store i64 %worker, ptr @lanewise_started
  %argument = inttoptr i64 %worker to ptr
  call i64 @PyThread_start_new_thread(ptr @serve, ptr %argument) ; if it fails, the others do more
  br label %next
look:
  %seems = load atomic i64, ptr %parked seq_cst, align 8
  %awake = icmp eq i64 %seems, 0
  br i1 %awake, label %next, label %claim
claim:
  %was = atomicrmw xchg ptr %parked, i64 0 seq_cst
  %asleep = icmp ne i64 %was, 0
  br i1 %asleep, label %wake, label %next
wake:
  %its = load ptr, ptr %lock.at
  call void @PyThread_release_lock(ptr %its)
  br label %next
next:
  %following = add i64 %worker, 1
  %more = icmp ult i64 %following, %threads
  br i1 %more, label %each, label %end
end:
  ret void
}

define internal ptr @held_lock() nounwind {
  %lock = call ptr @PyThread_allocate_lock()
  call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  ret ptr %lock
}

; Closes the job and waits for the workers in it: spinning at first, then in naps of 50 us.
define internal void @join(ptr %thread) nounwind {
entry:
  store atomic i64 0, ptr @lanewise_open seq_cst, align 8
  %old = load ptr, ptr @nap
  %missing = icmp eq ptr %old, null
  br i1 %missing, label %make, label %check
make:
  %new = call ptr @held_lock()
  store ptr %new, ptr @nap
  br label %check
check:
  %round = phi i64 [ 0, %entry ], [ 0, %make ], [ %next, %spin ], [ %next, %sleep ], [ %next, %poll ]
  %next = add i64 %round, 1
  %inside = load atomic i64, ptr @lanewise_inside seq_cst, align 8
  %empty = icmp eq i64 %inside, 0
  br i1 %empty, label %end, label %spin
spin:
  PAUSE
  %early = icmp ult i64 %round, 20000
  br i1 %early, label %check, label %sleep
sleep:
  %nap = load ptr, ptr @nap
  call i32 @PyThread_acquire_lock_timed(ptr %nap, i64 50, i32 0)
  %phase = and i64 %round, 127
  %due = icmp eq i64 %phase, 0
  br i1 %due, label %poll, label %check
poll:
  call i32 @lanewise_poll(ptr %thread)
  br label %check
end:
  ret void
}

; A worker's life: join each job that wants it, spin for a while, then sleep until woken.
define internal void @serve(ptr %argument) nounwind {
entry:
  %thread = alloca %Thread
  store %Thread { ptr @job, ptr null, i64 0 }, ptr %thread
  %me = ptrtoint ptr %argument to i64
  %parked = getelementptr %Sleeper, ptr @sleepers, i64 %me
  %lock.at = getelementptr %Sleeper, ptr @sleepers, i64 %me, i32 1
  %lock = load ptr, ptr %lock.at
  br label %look
look:
  %seen = phi i64 [ 0, %entry ], [ %seen, %spin ], [ %open, %leave ], [ %seen, %unpark ], [ %seen, %sleep ]
  %idle = phi i64 [ 0, %entry ], [ %idler, %spin ], [ %rested, %leave ], [ 0, %unpark ], [ 0, %sleep ]
  %open = load atomic i64, ptr @lanewise_open seq_cst, align 8
  %new = icmp ugt i64 %open, %seen
  br i1 %new, label %enter, label %spin
enter:
  atomicrmw add ptr @lanewise_inside, i64 1 seq_cst
  %still = load atomic i64, ptr @lanewise_open seq_cst, align 8
  %same = icmp eq i64 %still, %open
  br i1 %same, label %ask, label %leave
ask:
  %threads.at = getelementptr %Job, ptr @job, i64 0, i32 9
  %threads = load i64, ptr %threads.at
  %wanted = icmp ult i64 %me, %threads
  br i1 %wanted, label %work, label %leave
work:
  call void @drain(ptr %thread)
  br label %leave
leave:
  %rested = phi i64 [ 0, %enter ], [ %idle, %ask ], [ 0, %work ]
  atomicrmw sub ptr @lanewise_inside, i64 1 seq_cst
  br label %look
spin:
  PAUSE
  %idler = add i64 %idle, 1
  %patient = icmp ult i64 %idler, 8000
  br i1 %patient, label %look, label %park
park:
  store atomic i64 1, ptr %parked seq_cst, align 8
  %latest = load atomic i64, ptr @lanewise_open seq_cst, align 8
  %missed = icmp ugt i64 %latest, %seen
  br i1 %missed, label %unpark, label %sleep
unpark: ; if the caller has cleared the flag first, it releases the lock, which must then be taken
  %was = atomicrmw xchg ptr %parked, i64 0 seq_cst
  %first = icmp ne i64 %was, 0
  br i1 %first, label %look, label %sleep
sleep:
  call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  br label %look
}

; Runs chunks until none is left. The kernel's entry is (words, thread, scratch, begin, end).
define internal void @drain(ptr %thread) nounwind {
entry:
  %job = load ptr, ptr %thread
  %fields = load { ptr, ptr, i64, i64 }, ptr %job
  %kernel = extractvalue { ptr, ptr, i64, i64 } %fields, 0
  %words = extractvalue { ptr, ptr, i64, i64 } %fields, 1
  %tasks = extractvalue { ptr, ptr, i64, i64 } %fields, 2
  %chunk = extractvalue { ptr, ptr, i64, i64 } %fields, 3
  %cancelled.at = getelementptr %Job, ptr %job, i64 0, i32 4
  %next.at = getelementptr %Job, ptr %job, i64 0, i32 11
  %run = load ptr, ptr %kernel
  %bytes.at = getelementptr %Kernel, ptr %kernel, i64 0, i32 1
  %bytes = load i64, ptr %bytes.at
  %none = icmp eq i64 %bytes, 0
  br i1 %none, label %ready, label %allocate
allocate:
  %padded = add i64 %bytes, 64
  %got = call ptr @PyMem_RawMalloc(i64 %padded)
  %failed = icmp eq ptr %got, null
  br i1 %failed, label %starve, label %ready
starve:
  %starved.at = getelementptr %Job, ptr %job, i64 0, i32 8
  store atomic i64 1, ptr %starved.at monotonic, align 8
  ret void
ready:
  %block = phi ptr [ null, %entry ], [ %got, %allocate ]
  %address = ptrtoint ptr %block to i64
  %negated = sub i64 0, %address
  %gap = and i64 %negated, 63
  %scratch = getelementptr i8, ptr %block, i64 %gap
  br label %take
take:
  %begin = atomicrmw add ptr %next.at, i64 %chunk monotonic
  %left = icmp ult i64 %begin, %tasks
  %cancelled = load atomic i64, ptr %cancelled.at monotonic, align 8
  %wanted = icmp eq i64 %cancelled, 0
  %go = and i1 %left, %wanted
  br i1 %go, label %chunk.run, label %end
chunk.run:
  %far = add i64 %begin, %chunk
  %stop = call i64 @llvm.umin.i64(i64 %far, i64 %tasks)
  call void %run(ptr %words, ptr %thread, ptr %scratch, i64 %begin, i64 %stop)
  br label %take
end:
  call void @PyMem_RawFree(ptr %block)
  ret void
}

; Kernels call this every few milliseconds, and stop if it is not zero. The caller enters a Python
; function here, which runs signal handlers and raises what is pending. That cancels the job.
define i32 @lanewise_poll(ptr %thread) nounwind {
entry:
  %me = load %Thread, ptr %thread
  %job = extractvalue %Thread %me, 0
  %state = extractvalue %Thread %me, 1
  %cancelled.at = getelementptr %Job, ptr %job, i64 0, i32 4
  %cancelled = load atomic i64, ptr %cancelled.at monotonic, align 8
  %running = icmp eq i64 %cancelled, 0
  %caller = icmp ne ptr %state, null
  %ask = and i1 %running, %caller
  br i1 %ask, label %signals, label %answer
answer:
  %flag = trunc i64 %cancelled to i32
  ret i32 %flag
signals:
  call void @PyEval_RestoreThread(ptr %state)
  %returned = call ptr @PyObject_CallNoArgs(ptr @lanewise_checkpoint)
  call void @Py_DecRef(ptr %returned)
  %failed = icmp eq ptr %returned, null
  %raised = zext i1 %failed to i32
  call ptr @PyEval_SaveThread()
  %wide = sext i32 %raised to i64
  store atomic i64 %wide, ptr %cancelled.at monotonic, align 8
  ret i32 %raised
}

; Adds a record to the job's log. A failure is left out if a lower item has failed.
define void @lanewise_report(ptr %thread, i64 %site, i64 %item, i64 %count, ptr %values, i64 %fails) nounwind {
entry:
  %job = load ptr, ptr %thread
  %lock = getelementptr %Job, ptr %job, i64 0, i32 5
  %log.at = getelementptr %Job, ptr %job, i64 0, i32 6
  %lowest.at = getelementptr %Job, ptr %job, i64 0, i32 7
  %is_print = icmp eq i64 %fails, 0
  br i1 %is_print, label %acquire, label %glance
glance:
  %lowest = load atomic i64, ptr %lowest.at monotonic, align 8
  %lower = icmp ult i64 %item, %lowest
  br i1 %lower, label %note, label %end
note:
  atomicrmw umin ptr %lowest.at, i64 %item monotonic
  br label %acquire
acquire:
  %was = atomicrmw xchg ptr %lock, i64 1 acquire
  %busy = icmp ne i64 %was, 0
  br i1 %busy, label %acquire, label %locked
locked:
  %old = load ptr, ptr %log.at
  %first = icmp eq ptr %old, null
  br i1 %first, label %measure, label %read
read:
  %header = load %Log, ptr %old
  br label %measure
measure:
  %before = phi %Log [ { i64 2, i64 0 }, %locked ], [ %header, %read ]
  %used = extractvalue %Log %before, 0
  %capacity = extractvalue %Log %before, 1
  %start = add i64 %used, 3
  %needed = add i64 %start, %count
  %fits = icmp ule i64 %needed, %capacity
  br i1 %fits, label %append, label %grow
grow:
  %doubled = mul i64 %needed, 2
  %bytes = mul i64 %doubled, 8
  %grown = call ptr @PyMem_RawRealloc(ptr %old, i64 %bytes)
  %failed = icmp eq ptr %grown, null
  br i1 %failed, label %starve, label %append
starve:
  %starved.at = getelementptr %Job, ptr %job, i64 0, i32 8
  store atomic i64 1, ptr %starved.at monotonic, align 8
  br label %unlock
append:
  %log = phi ptr [ %old, %measure ], [ %grown, %grow ]
  %room = phi i64 [ %capacity, %measure ], [ %doubled, %grow ]
  store ptr %log, ptr %log.at
  %h0 = insertvalue %Log zeroinitializer, i64 %needed, 0
  %h1 = insertvalue %Log %h0, i64 %room, 1
  store %Log %h1, ptr %log
  %r0 = insertvalue %Record zeroinitializer, i64 %site, 0
  %r1 = insertvalue %Record %r0, i64 %item, 1
  %r2 = insertvalue %Record %r1, i64 %count, 2
  %record = getelementptr i64, ptr %log, i64 %used
  store %Record %r2, ptr %record
  %to = getelementptr i64, ptr %log, i64 %start
  %length = mul i64 %count, 8
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %values, i64 %length, i1 false)
  br label %unlock
unlock:
  store atomic i64 0, ptr %lock release, align 8
  br label %end
end:
  ret void
}

declare i64 @llvm.umin.i64(i64, i64)
declare i64 @llvm.umax.i64(i64, i64)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.x86.sse2.pause()
