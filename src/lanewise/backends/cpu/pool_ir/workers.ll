; The worker threads. They need no GIL. Jobs are numbered, and a worker joins each open job once.

@lanewise_started = global i64 0          ; workers
@lanewise_open = global i64 0, align 64   ; the number of the job that workers may join, or 0
@lanewise_inside = global i64 0, align 64 ; workers in the job
@jobs_so_far = internal global i64 0, align 64
@workers = internal global [MAX_THREADS x [SIZEOF_Worker x i8]] zeroinitializer, align 8
@nap_lock = internal global ptr null      ; never free, so a timed wait for it is a sleep

declare i64 @PyThread_start_new_thread(ptr, ptr)
declare ptr @PyThread_allocate_lock()
declare i32 @PyThread_acquire_lock(ptr, i32)
declare i32 @PyThread_acquire_lock_timed(ptr, i64, i32)
declare void @PyThread_release_lock(ptr)

; Opens the job, and starts or wakes the workers that it needs. They are numbered from 1.
define internal void @invite_workers(i64 %threads) nounwind {
entry:
  %jobs = load i64, ptr @jobs_so_far
  %job_number = add i64 %jobs, 1
  store i64 %job_number, ptr @jobs_so_far
  store atomic i64 %job_number, ptr @lanewise_open seq_cst, align 8
  br label %each
each:
  %number = phi i64 [ 1, %entry ], [ %following, %next ]
  %worker = getelementptr [SIZEOF_Worker x i8], ptr @workers, i64 %number
  %parked.at = address Worker.parked of %worker
  %started = load i64, ptr @lanewise_started
  %exists = icmp ule i64 %number, %started
  br i1 %exists, label %look, label %start
start:
  %lock = call ptr @new_held_lock()
  store %lock to Worker.lock of %worker
  store 0 to Worker.parked of %worker
  store i64 %number, ptr @lanewise_started
  %argument = inttoptr i64 %number to ptr
  call i64 @PyThread_start_new_thread(ptr @serve, ptr %argument) ; if it fails, the others do more
  br label %next
look:
  %parked = load atomic i64, ptr %parked.at seq_cst, align 8
  %is_awake = icmp eq i64 %parked, 0
  br i1 %is_awake, label %next, label %unpark
unpark: ; whoever clears the flag decides whether the lock is released
  %was_parked = atomicrmw xchg ptr %parked.at, i64 0 seq_cst
  %is_asleep = icmp ne i64 %was_parked, 0
  br i1 %is_asleep, label %wake, label %next
wake:
  %its_lock = load Worker.lock of %worker
  call void @PyThread_release_lock(ptr %its_lock)
  br label %next
next:
  %following = add i64 %number, 1
  %more = icmp ult i64 %following, %threads
  br i1 %more, label %each, label %end
end:
  ret void
}

define internal ptr @new_held_lock() nounwind {
  %lock = call ptr @PyThread_allocate_lock()
  call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  ret ptr %lock
}

; Closes the job and waits for the workers in it: spinning at first, then in naps of 50 us.
define internal void @wait_for_workers(ptr %thread) nounwind {
entry:
  store atomic i64 0, ptr @lanewise_open seq_cst, align 8
  %old_lock = load ptr, ptr @nap_lock
  %is_missing = icmp eq ptr %old_lock, null
  br i1 %is_missing, label %make_lock, label %look
make_lock:
  %new_lock = call ptr @new_held_lock()
  store ptr %new_lock, ptr @nap_lock
  br label %look
look:
  %round = phi i64 [ 0, %entry ], [ 0, %make_lock ], [ %next, %spin ], [ %next, %nap ], [ %next, %poll ]
  %next = add i64 %round, 1
  %inside = load atomic i64, ptr @lanewise_inside seq_cst, align 8
  %is_empty = icmp eq i64 %inside, 0
  br i1 %is_empty, label %end, label %spin
spin:
  PAUSE
  %is_early = icmp ult i64 %round, 20000
  br i1 %is_early, label %look, label %nap
nap:
  %lock = load ptr, ptr @nap_lock
  call i32 @PyThread_acquire_lock_timed(ptr %lock, i64 50, i32 0)
  %phase = and i64 %round, 127
  %is_due = icmp eq i64 %phase, 0
  br i1 %is_due, label %poll, label %look
poll:
  call i32 @lanewise_poll(ptr %thread)
  br label %look
end:
  ret void
}

; A worker's life: join each job that wants it, spin for a while, then sleep until woken.
define internal void @serve(ptr %argument) nounwind {
entry:
  %thread = alloca [SIZEOF_Thread x i8], align 8
  store @job to Thread.job of %thread
  store null to Thread.python_state of %thread
  store 0 to Thread.fuel of %thread
  %me = ptrtoint ptr %argument to i64
  store %me to Thread.number of %thread
  %worker = getelementptr [SIZEOF_Worker x i8], ptr @workers, i64 %me
  %parked.at = address Worker.parked of %worker
  %lock = load Worker.lock of %worker
  br label %look
look:
  %last_job = phi i64 [ 0, %entry ], [ %last_job, %spin ], [ %open, %leave ], [ %last_job, %unpark ], [ %last_job, %sleep ]
  %spins = phi i64 [ 0, %entry ], [ %more_spins, %spin ], [ %spins_after, %leave ], [ 0, %unpark ], [ 0, %sleep ]
  %open = load atomic i64, ptr @lanewise_open seq_cst, align 8
  %is_new = icmp ugt i64 %open, %last_job
  br i1 %is_new, label %enter, label %spin
enter: ; once we are counted, the job cannot end; but it may have closed just before
  atomicrmw add ptr @lanewise_inside, i64 1 seq_cst
  %open_now = load atomic i64, ptr @lanewise_open seq_cst, align 8
  %is_same = icmp eq i64 %open_now, %open
  br i1 %is_same, label %ask, label %leave
ask:
  %threads = load Job.threads of @job
  %is_wanted = icmp ult i64 %me, %threads
  br i1 %is_wanted, label %work, label %leave
work:
  call void @run_chunks(ptr %thread)
  br label %leave
leave:
  %spins_after = phi i64 [ 0, %enter ], [ %spins, %ask ], [ 0, %work ]
  atomicrmw sub ptr @lanewise_inside, i64 1 seq_cst
  br label %look
spin:
  PAUSE
  %more_spins = add i64 %spins, 1
  %is_patient = icmp ult i64 %more_spins, 8000
  br i1 %is_patient, label %look, label %park
park:
  store atomic i64 1, ptr %parked.at seq_cst, align 8
  %latest = load atomic i64, ptr @lanewise_open seq_cst, align 8
  %missed_one = icmp ugt i64 %latest, %last_job
  br i1 %missed_one, label %unpark, label %sleep
unpark: ; if the caller has cleared the flag first, it releases the lock, which must then be taken
  %was_parked = atomicrmw xchg ptr %parked.at, i64 0 seq_cst
  %was_first = icmp ne i64 %was_parked, 0
  br i1 %was_first, label %look, label %sleep
sleep:
  call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  br label %look
}
