"""Helper threads that join a job if they can, and that nobody waits for if they cannot.

An OpenMP region ends at a barrier for its whole team, so on a busy machine it lasts until every
member has had a turn on a core. Here the caller works through the tasks itself, and waits only
for a task that a helper has begun. A helper that cannot be started is done without.

    ABSENT -> FREE -> TAKEN -> OFFERED -> WORKING -> FINISHED -> FREE
                                  `-> FREE, if the caller withdraws the offer
"""

from cpython.pycapsule cimport PyCapsule_New
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, nanosleep, timespec

from tasks cimport Task


cdef extern from * nogil:
    """
    #include <pthread.h>
    #include <sched.h>
    #include <time.h>
    #define read_state(p) __atomic_load_n(p, __ATOMIC_SEQ_CST)
    #define write_state(p, value) __atomic_store_n(p, value, __ATOMIC_SEQ_CST)
    #define change_state(p, old, new) __sync_bool_compare_and_swap(p, old, new)
    #define fetch_add(p, value) __atomic_fetch_add(p, value, __ATOMIC_RELAXED)
    """
    int read_state(int* state)
    void write_state(int* state, int value)
    bint change_state(int* state, int old, int new)
    Py_ssize_t fetch_add(Py_ssize_t* counter, Py_ssize_t value)

    enum: CLOCK_THREAD_CPUTIME_ID
    ctypedef struct pthread_t:
        pass

    ctypedef struct pthread_mutex_t:
        pass

    ctypedef struct pthread_cond_t:
        pass

    int pthread_create(pthread_t* thread, void* attributes, void* (*run)(void*), void* argument)
    int pthread_join(pthread_t thread, void** result)
    int pthread_atfork(void (*before)(), void (*in_parent)(), void (*in_child)())
    int pthread_mutex_init(pthread_mutex_t* mutex, void* attributes)
    int pthread_mutex_lock(pthread_mutex_t* mutex)
    int pthread_mutex_unlock(pthread_mutex_t* mutex)
    int pthread_cond_init(pthread_cond_t* condition, void* attributes)
    int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex)
    int pthread_cond_signal(pthread_cond_t* condition)
    int sched_yield()


cdef enum:
    MOST_THREADS = 256

cdef enum State:
    ABSENT, FREE, TAKEN, OFFERED, WORKING, FINISHED, LEAVING

MAX_THREADS = MOST_THREADS

# Seconds. A thread stays awake this long, which spans the Python between two kernel calls.
cdef double AWAKE = 5e-4
# A helper that lost its core and held a job up sits out this many times as long.
cdef double REST = 20


cdef struct Share:
    # Each thread starts on its own tasks, whose data its cache may still hold from the last job.
    Py_ssize_t next, stop
    char padding[48]


cdef struct Job:
    Task task
    void* context
    int threads
    Py_ssize_t n_true
    Share shares[MOST_THREADS]


cdef struct Helper:
    int state, asleep, thread
    Job* job
    double cpu_seconds          # spent on its last job
    double resting_until
    pthread_t handle
    pthread_mutex_t mutex
    pthread_cond_t alarm


cdef Helper helpers[MOST_THREADS]


cdef double seconds(int clock=CLOCK_MONOTONIC) noexcept nogil:
    cdef timespec now
    clock_gettime(clock, &now)
    return now.tv_sec + 1e-9 * now.tv_nsec


cdef void work(Job* job, int thread) noexcept nogil:
    cdef Py_ssize_t number, n_true = 0
    cdef Share* share
    cdef int turn
    for turn in range(job.threads):
        share = job.shares + (thread + turn) % job.threads
        number = fetch_add(&share.next, 1)
        while number < share.stop:
            n_true += job.task(job.context, number, thread)
            number = fetch_add(&share.next, 1)
    fetch_add(&job.n_true, n_true)


cdef bint is_called(Helper* helper) noexcept nogil:
    return read_state(&helper.state) in (OFFERED, LEAVING)


cdef void wait_for_call(Helper* helper) noexcept nogil:
    cdef double bedtime = seconds() + AWAKE
    while seconds() < bedtime:
        if is_called(helper):
            return
        sched_yield()
    pthread_mutex_lock(&helper.mutex)
    write_state(&helper.asleep, True)
    if not is_called(helper):
        pthread_cond_wait(&helper.alarm, &helper.mutex)
    write_state(&helper.asleep, False)
    pthread_mutex_unlock(&helper.mutex)


cdef void* serve(void* argument) noexcept nogil:
    cdef Helper* helper = <Helper*>argument
    cdef double began
    while read_state(&helper.state) != LEAVING:
        wait_for_call(helper)
        if change_state(&helper.state, OFFERED, WORKING):
            began = seconds(CLOCK_THREAD_CPUTIME_ID)
            work(helper.job, helper.thread)
            helper.cpu_seconds = seconds(CLOCK_THREAD_CPUTIME_ID) - began
            write_state(&helper.state, FINISHED)
    return NULL


cdef void call(Helper* helper, State state) noexcept nogil:
    write_state(&helper.state, state)
    if read_state(&helper.asleep):
        pthread_mutex_lock(&helper.mutex)
        pthread_mutex_unlock(&helper.mutex)
        pthread_cond_signal(&helper.alarm)


cdef bint take(Helper* helper) noexcept nogil:
    if not change_state(&helper.state, ABSENT, TAKEN):
        return change_state(&helper.state, FREE, TAKEN)
    helper.asleep, helper.resting_until = False, 0
    pthread_mutex_init(&helper.mutex, NULL)
    pthread_cond_init(&helper.alarm, NULL)
    if pthread_create(&helper.handle, NULL, serve, helper) == 0:
        return True
    write_state(&helper.state, ABSENT)
    return False


cdef void release(Helper* helper) noexcept nogil:
    cdef timespec nap = timespec(0, 20_000)
    cdef double began, waited = 0
    if change_state(&helper.state, OFFERED, FREE):
        return
    began = seconds()
    while read_state(&helper.state) != FINISHED:
        waited = seconds() - began
        if waited > AWAKE:
            nanosleep(&nap, NULL)
    if waited > helper.cpu_seconds + AWAKE:
        helper.resting_until = began + REST * waited
    write_state(&helper.state, FREE)


cdef Py_ssize_t run(Task task, void* context, Py_ssize_t count, int threads) noexcept nogil:
    cdef Job job
    cdef Helper* team[MOST_THREADS]
    cdef int at, size = 0
    cdef double now = seconds()
    for at in range(threads - 1):  # concurrent callers share these, so they add no threads
        if helpers[at].resting_until < now and take(helpers + at):
            team[size] = helpers + at
            size += 1
    job.task, job.context, job.threads, job.n_true = task, context, size + 1, 0
    for at in range(size + 1):
        job.shares[at].next = count * at // (size + 1)
        job.shares[at].stop = count * (at + 1) // (size + 1)
    for at in range(size):
        team[at].job, team[at].thread = &job, at + 1
        call(team[at], OFFERED)
    work(&job, 0)
    for at in range(size):
        release(team[at])
    return job.n_true


cdef void dismiss_helpers() noexcept nogil:
    """Python warns of a fork in a process that has other threads."""
    cdef int at
    for at in range(MOST_THREADS):
        if change_state(&helpers[at].state, FREE, TAKEN):
            call(helpers + at, LEAVING)
            pthread_join(helpers[at].handle, NULL)
            write_state(&helpers[at].state, ABSENT)


cdef void forget_helpers() noexcept nogil:
    cdef int at
    for at in range(MOST_THREADS):
        helpers[at].state = ABSENT


pthread_atfork(dismiss_helpers, NULL, forget_helpers)
runner = PyCapsule_New(<void*>run, "kmeans_ext._kernels.pool.runner", NULL)
