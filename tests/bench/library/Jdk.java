import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongFunction;

/** The JDK's entries: the workloads of workloads.h, after a warm-up for the JIT compiler. */
public final class Jdk {
  private static final int BATCH = 1000;

  private interface Action {
    void run() throws Exception;
  }

  public static void main(String[] arguments) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler(
        (thread, error) -> {
          error.printStackTrace();
          System.exit(1);
        });
    System.out.println(measure(arguments[0], arguments[1]));
    System.exit(0);
  }

  private static double measure(String contender, String row) throws Exception {
    return switch (row) {
      case "execute-1" -> execute(pool(contender, 2), 1);
      case "execute-2" -> execute(pool(contender, 2), 2);
      case "execute-64" -> execute(pool(contender, 64), 2);
      case "submit-1" -> submit(pool(contender, 2), 1);
      case "submit-2" -> submit(pool(contender, 2), 2);
      case "microsecond" -> microsecond(pool(contender, 2));
      case "priority" -> priority();
      case "then" -> continuations(pool(contender, 2));
      case "invoke-all" -> invokeAll(pool(contender, 2));
      case "fib-1" -> fibonacci(1);
      case "fib-2" -> fibonacci(2);
      case "fib-64" -> fibonacci(64);
      case "tree-1" -> tree(1);
      case "tree-2" -> tree(2);
      case "timers" -> timers();
      case "lateness" -> lateness();
      default -> throw new IllegalArgumentException("no row " + row);
    };
  }

  private static ExecutorService pool(String contender, int threads) {
    return switch (contender) {
      case "jdk-fjp" -> new ForkJoinPool(threads, CountingWorker::new, null, true);
      case "jdk-tpe-linked" -> threadPool(threads, new LinkedBlockingQueue<>());
      case "jdk-tpe" -> threadPool(threads, new ArrayBlockingQueue<>(2_000_000));
      default -> throw new IllegalArgumentException("no contender " + contender);
    };
  }

  private static ExecutorService threadPool(int threads, BlockingQueue<Runnable> queue) {
    return new ThreadPoolExecutor(
        threads, threads, 0, TimeUnit.SECONDS, queue, CountingThread::new);
  }

  // Timing and checking.

  private static void check(boolean correct, String what) {
    if (!correct) throw new AssertionError("wrong result: " + what);
  }

  private static Runnable unchecked(Action action) {
    return () -> {
      try {
        action.run();
      } catch (Exception error) {
        throw new AssertionError(error);
      }
    };
  }

  private static double medianOver(double seconds, Action action) throws Exception {
    List<Double> times = new ArrayList<>();
    for (double total = 0; total < seconds; total += times.get(times.size() - 1)) {
      long start = System.nanoTime();
      action.run();
      times.add((System.nanoTime() - start) / 1e9);
    }
    Collections.sort(times);
    return times.get((times.size() - 1) / 2);
  }

  private static double seconds(Action action) throws Exception {
    medianOver(0.4, action);
    return medianOver(0.2, action);
  }

  private static void onThreads(int threads, Action body) throws Exception {
    List<Thread> others = new ArrayList<>();
    for (int i = 1; i < threads; i++) others.add(new Thread(unchecked(body)));
    others.forEach(Thread::start);
    body.run();
    for (Thread other : others) other.join();
  }

  private static final int SLOT_SPACING = 16;
  private static final AtomicLongArray SLOTS = new AtomicLongArray(256 * SLOT_SPACING);
  private static final AtomicInteger LAST_SLOT = new AtomicInteger();

  private static final class CountingThread extends Thread {
    final int slot = LAST_SLOT.addAndGet(SLOT_SPACING);

    CountingThread(Runnable body) {
      super(body);
    }
  }

  private static final class CountingWorker extends ForkJoinWorkerThread {
    final int slot = LAST_SLOT.addAndGet(SLOT_SPACING);

    CountingWorker(ForkJoinPool pool) {
      super(pool);
    }
  }

  private static void count() {
    Thread thread = Thread.currentThread();
    int slot = thread instanceof CountingThread own ? own.slot : ((CountingWorker) thread).slot;
    SLOTS.setRelease(slot, SLOTS.getPlain(slot) + 1);
  }

  private static long counted() {
    long total = 0;
    for (int slot = 0; slot <= LAST_SLOT.get(); slot += SLOT_SPACING) total += SLOTS.get(slot);
    return total;
  }

  private static void expect(long tasks, Action submit) throws Exception {
    long goal = counted() + tasks;
    submit.run();
    long deadline = System.nanoTime() + 30_000_000_000L;
    while (counted() < goal && System.nanoTime() < deadline) LockSupport.parkNanos(200_000);
    check(counted() == goal, "each task runs once");
  }

  private static long mix(long value) {
    value = (value ^ (value >>> 31)) * 0x9E3779B97F4A7C15L;
    return value ^ (value >>> 29);
  }

  // Queues.

  private static double execute(ExecutorService pool, int producers) throws Exception {
    int tasks = 2_000_000;
    Action produce =
        () -> {
          for (int i = tasks / producers; i > 0; i--) pool.execute(Jdk::count);
        };
    return tasks / 1e6 / seconds(() -> expect(tasks, () -> onThreads(producers, produce)));
  }

  private record Ranked(int priority, long serial) implements Runnable, Comparable<Ranked> {
    @Override
    public void run() {
      count();
    }

    @Override
    public int compareTo(Ranked other) {
      return priority != other.priority
          ? other.priority - priority
          : Long.compare(serial, other.serial);
    }
  }

  private static double priority() throws Exception {
    int tasks = 500_000;
    ExecutorService pool = threadPool(2, new PriorityBlockingQueue<>(tasks));
    Action produce =
        () -> {
          for (int i = 1; i <= tasks; i++) pool.execute(new Ranked((int) mix(i) & 15, i));
        };
    return tasks / 1e6 / seconds(() -> expect(tasks, produce));
  }

  // Each call goes on from the last one's value, so the processor cannot overlap them.
  private static final ThreadLocal<long[]> BURNT = ThreadLocal.withInitial(() -> new long[32]);

  private static void burn(int steps) {
    long[] padded = BURNT.get();
    long value = padded[16] + 1;
    for (int i = 0; i < steps; i++) value = mix(value);
    padded[16] = value;
  }

  private static double timeOfBurn(int steps) throws Exception {
    Action burns =
        () -> {
          for (int i = 0; i < 1000; i++) burn(steps);
        };
    return medianOver(0.05, burns) / 1000;
  }

  private static double microsecond(ExecutorService pool) throws Exception {
    int tasks = 100_000;
    int steps = (int) (1e-6 / timeOfBurn(1000) * 1000);
    double ideal = timeOfBurn(steps) * tasks / 2;
    Runnable task =
        () -> {
          burn(steps);
          count();
        };
    Action produce =
        () -> {
          for (int i = 0; i < tasks; i++) pool.execute(task);
        };
    return 100 * ideal / seconds(() -> expect(tasks, produce));
  }

  // Futures.

  private static double batches(int producers, Callable<List<Future<Long>>> batch)
      throws Exception {
    int batches = 200;
    Action produce =
        () -> {
          for (int i = 0; i < batches / producers; i++) {
            long sum = 0;
            for (Future<Long> future : batch.call()) sum += future.get();
            check(sum == BATCH * (BATCH - 1) / 2, "the sum of a batch");
          }
        };
    return batches * BATCH / 1e6 / seconds(() -> onThreads(producers, produce));
  }

  private static <T> List<T> batchOf(LongFunction<T> make) {
    List<T> batch = new ArrayList<>(BATCH);
    for (int i = 0; i < BATCH; i++) batch.add(make.apply(i));
    return batch;
  }

  private static double submit(ExecutorService pool, int producers) throws Exception {
    return batches(producers, () -> batchOf(i -> pool.submit(() -> i)));
  }

  private static double continuations(ExecutorService pool) throws Exception {
    LongFunction<Future<Long>> chain =
        i -> CompletableFuture.supplyAsync(() -> i, pool).thenApply(x -> x).thenApply(x -> x);
    return batches(1, () -> batchOf(chain));
  }

  private static double invokeAll(ExecutorService pool) throws Exception {
    return batches(1, () -> pool.invokeAll(Jdk.<Callable<Long>>batchOf(i -> () -> i)));
  }

  // Fork and join: one task for each fork, taken back where possible, and no boxed results.

  private static final class Fib extends RecursiveAction {
    final int n;
    long result;

    Fib(int n) {
      this.n = n;
    }

    @Override
    protected void compute() {
      result = of(n);
    }

    static long of(int n) {
      if (n < 2) return n;
      Fib left = new Fib(n - 1);
      left.fork();
      long right = of(n - 2);
      if (left.tryUnfork()) return of(n - 1) + right;
      left.join();
      return left.result + right;
    }
  }

  private static double fibonacci(int workers) throws Exception {
    ForkJoinPool pool = new ForkJoinPool(workers);
    return 1e3 * seconds(() -> check(onWorker(pool, () -> Fib.of(35)) == 9_227_465, "fib(35)"));
  }

  // Unlike pool.invoke, this cannot draw the calling thread into the work.
  private static long onWorker(ForkJoinPool pool, Callable<Long> root) {
    CompletableFuture<Long> result = new CompletableFuture<>();
    pool.execute(unchecked(() -> result.complete(root.call())));
    return result.join();
  }

  private static final class Tree extends RecursiveAction {
    final long seed;
    final Tree previousSibling;
    long size;

    Tree(long seed, Tree previousSibling) {
      this.seed = seed;
      this.previousSibling = previousSibling;
    }

    @Override
    protected void compute() {
      size = (seed >>> 40) < 2_095_055 ? sizeOf(seed, 8) : 1;
    }

    static long sizeOf(long seed, int children) {
      Tree child = null;
      for (int number = 1; number <= children; number++) {
        child = new Tree(mix(seed + number), child);
        child.fork();
      }
      long size = 1;
      for (; child != null; child = child.previousSibling) {
        if (child.tryUnfork()) {
          child.compute();
        } else {
          child.join();
        }
        size += child.size;
      }
      return size;
    }
  }

  private static double tree(int workers) throws Exception {
    ForkJoinPool pool = new ForkJoinPool(workers);
    Callable<Long> root = () -> Tree.sizeOf(mix(243), 2000);
    return 1e3 * seconds(() -> check(onWorker(pool, root) == 4_299_089, "the size of the tree"));
  }

  // Timers.

  private static double timers() throws Exception {
    ScheduledThreadPoolExecutor pool = new ScheduledThreadPoolExecutor(1);
    pool.setRemoveOnCancelPolicy(true);
    Future<?>[] timers = new Future<?>[1_000_000];
    Action run =
        () -> {
          for (int i = 0; i < timers.length; i++) {
            long delay = 3_600_000_000L + (mix(i) >>> 34);
            timers[i] = pool.schedule(() -> {}, delay, TimeUnit.MICROSECONDS);
          }
          for (Future<?> timer : timers) check(timer.cancel(false), "each is cancelled");
          Arrays.fill(timers, null);
        };
    return 1e9 * seconds(run) / timers.length;
  }

  private static double lateness() throws Exception {
    ScheduledThreadPoolExecutor pool = new ScheduledThreadPoolExecutor(1, CountingThread::new);
    latenessOf(pool, 30_000);
    return latenessOf(pool, 100_000);
  }

  private static double latenessOf(ScheduledThreadPoolExecutor pool, int timers) throws Exception {
    long[] lateness = new long[timers];
    expect(
        timers,
        () -> {
          long start = System.nanoTime() + 100_000_000;
          for (int i = 0; i < timers; i++) {
            int index = i;
            long due = start + i * 10_000L;
            Runnable alarm =
                () -> {
                  lateness[index] = System.nanoTime() - due;
                  count();
                };
            pool.schedule(alarm, due - System.nanoTime(), TimeUnit.NANOSECONDS);
          }
          TimeUnit.NANOSECONDS.sleep(start + timers * 10_000L - System.nanoTime());
        });
    Arrays.sort(lateness);
    check(lateness[0] >= 0, "no timer is early");
    return lateness[timers / 100 * 99] / 1e3;
  }
}
