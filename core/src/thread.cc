#include "core/src/thread.h"

#include <sched.h>
#include <sys/prctl.h>

#include <memory>
#include <system_error>

namespace spool::internal {

namespace {

struct Launch {
  std::string name;
  Task body;
};

void* Main(void* argument) {
  const std::unique_ptr<Launch> launch(static_cast<Launch*>(argument));
  pthread_setname_np(pthread_self(), launch->name.c_str());
  launch->body.Run();
  return nullptr;
}

void Check(int error) {
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start a thread");
}

}  // namespace

Thread::Thread(const std::string& name, const ThreadFactory& factory, Task body) {
  pthread_attr_t attributes;
  Check(pthread_attr_init(&attributes));
  const std::unique_ptr<pthread_attr_t, int (*)(pthread_attr_t*)> cleanup(&attributes,
                                                                          pthread_attr_destroy);
  if (factory.stack_size != 0) Check(pthread_attr_setstacksize(&attributes, factory.stack_size));
  if (!factory.cpus.empty()) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (const int cpu : factory.cpus) CPU_SET(cpu, &cpus);
    Check(pthread_attr_setaffinity_np(&attributes, sizeof cpus, &cpus));
  }
  auto launch = std::make_unique<Launch>(Launch{name, std::move(body)});
  pthread_t handle;
  Check(pthread_create(&handle, &attributes, Main, launch.get()));
  std::ignore = launch.release();  // The thread owns it now.
  handle_ = handle;
}

Thread::~Thread() {
  if (!handle_) return;
  if (pthread_equal(*handle_, pthread_self()) != 0) {
    pthread_detach(*handle_);
  } else {
    pthread_join(*handle_, nullptr);
  }
}

void SleepPunctually() { prctl(PR_SET_TIMERSLACK, 1); }

}  // namespace spool::internal
