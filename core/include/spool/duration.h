#ifndef SPOOL_DURATION_H_
#define SPOOL_DURATION_H_

#include <chrono>

namespace spool {

using TimePoint = std::chrono::steady_clock::time_point;

// Nanoseconds that any std::chrono duration converts to without overflow, so that
// `std::chrono::hours::max()` means "for ever" wherever the library takes a duration.
struct Duration : std::chrono::nanoseconds {
  constexpr Duration() : std::chrono::nanoseconds(0) {}

  template <typename Rep, typename Period>
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr Duration(std::chrono::duration<Rep, Period> other)
      : std::chrono::nanoseconds(Saturate(other)) {}

 private:
  template <typename Rep, typename Period>
  static constexpr std::chrono::nanoseconds Saturate(std::chrono::duration<Rep, Period> other) {
    const double count = std::chrono::duration<double, std::nano>(other).count();
    if (count >= 0x1p63) return max();
    if (count > -0x1p63) return std::chrono::duration_cast<std::chrono::nanoseconds>(other);
    return min();
  }
};

inline constexpr Duration kForever = Duration::max();

// `start + wait`, or the end of time if that is sooner. A negative wait counts as none.
constexpr TimePoint After(TimePoint start, Duration wait) {
  if (wait.count() <= 0) return start;
  return start >= TimePoint::max() - wait ? TimePoint::max() : start + wait;
}

// When a wait that starts now is over.
inline TimePoint Deadline(Duration timeout) {
  return After(std::chrono::steady_clock::now(), timeout);
}

}  // namespace spool

#endif  // SPOOL_DURATION_H_
