// Writes a Spool plugin in C++:
//
//   std::string Reverse(spool::TaskContext& task, std::string_view input) {
//     if (input.empty()) throw spool::PermanentError("nothing to reverse");
//     return {input.rbegin(), input.rend()};
//   }
//
//   SPOOL_PLUGIN("text", "1.0.0", plugin) { plugin.Add("reverse", "Reverses.", Reverse); }
//
// Everything here is compiled into the plugin, and reaches the host through <spool/plugin_abi.h>.

#ifndef SPOOL_PLUGIN_H_
#define SPOOL_PLUGIN_H_

#include <charconv>
#include <cstdint>
#include <deque>
#include <exception>
#include <limits>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "spool/plugin_abi.h"
#include "spool/task_context.h"

namespace spool {

// Collects a plugin's task types, in the body of SPOOL_PLUGIN.
class Plugin {
 public:
  // Adds a task type. `function(TaskContext&, std::string_view input)` runs on many threads at
  // once. It returns its result as a std::string or a std::string_view, or returns nothing and
  // builds the result through the context. It fails by throwing: for good with a PermanentError,
  // and retryably with anything else.
  template <typename Function>
  void Add(std::string name, std::string description, Function function) {
    static_assert(std::is_invocable_v<const Function&, TaskContext&, std::string_view>,
                  "a task function takes (spool::TaskContext&, std::string_view) and is const");
    Type& type =
        types_.emplace_back(Type{.name = std::move(name),
                                 .description = std::move(description),
                                 .function = std::make_shared<Function>(std::move(function))});
    type.table = {.size = sizeof(spool_task_type),
                  .name = internal::ToBytes(type.name),
                  .description = internal::ToBytes(type.description),
                  .run = Run<Function>,
                  .state = type.function.get()};
    type_tables_.push_back(&type.table);
  }

  // The value of `key` in the config file's [plugins.NAME] table, as a std::string, a bool or a
  // number. Throws, and so refuses the plugin, if it is missing or is not a T.
  template <typename T = std::string>
  T Setting(const std::string& key) const {
    const std::optional<T> value = FindSetting<T>(key);
    if (!value) throw std::runtime_error(NameOf(key) + " is missing from the config file");
    return *value;
  }

  // Likewise, for a setting that may be left out.
  template <typename T>
  auto Setting(const std::string& key, T fallback) const {
    using Value = std::conditional_t<std::is_arithmetic_v<T>, T, std::string>;
    return FindSetting<Value>(key).value_or(Value(fallback));
  }

  // The whole of spool_plugin_v1, for SPOOL_PLUGIN.
  static const spool_plugin* SetUp(const spool_host* host, spool_setup* setup, const char* name,
                                   const char* version, void (*body)(Plugin&)) noexcept {
    const auto fail = [&](std::string_view reason) {
      host->fail_setup(setup, internal::ToBytes(reason));
      return nullptr;
    };
    if (host->size < sizeof(spool_host)) {
      return fail("it was built for a later Spool; upgrade the daemon or rebuild the plugin");
    }
    internal::plugin_host = host;
    try {
      // Never destroyed, since tasks may still be running when the process exits.
      static Plugin& plugin = *new Plugin(name, setup);
      body(plugin);
      plugin.table_ = {.size = sizeof(spool_plugin),
                       .name = internal::ToBytes(name),
                       .version = internal::ToBytes(version),
                       .types = plugin.type_tables_.data(),
                       .type_count = plugin.type_tables_.size()};
      return &plugin.table_;
    } catch (...) {
      return fail(DescribeCurrentException());
    }
  }

 private:
  struct Type {
    std::string name;
    std::string description;
    std::shared_ptr<void> function;
    spool_task_type table = {};
  };

  Plugin(const char* name, spool_setup* setup) : name_(name), setup_(setup) {}

  std::string NameOf(const std::string& key) const { return "plugins." + name_ + "." + key; }

  template <typename T>
  std::optional<T> FindSetting(const std::string& key) const {
    spool_bytes bytes;
    if (!internal::plugin_host->setting(setup_, internal::ToBytes(name_), internal::ToBytes(key),
                                        &bytes)) {
      return std::nullopt;
    }
    const std::string_view text(bytes.data, bytes.size);
    if constexpr (std::is_same_v<T, bool>) {
      if (text == "true" || text == "false") return text == "true";
      throw std::runtime_error(NameOf(key) + " must be true or false");
    } else if constexpr (std::is_arithmetic_v<T>) {
      T number{};
      const char* end = bytes.data + bytes.size;
      const auto [stop, error] = std::from_chars(bytes.data, end, number);
      if (error == std::errc() && stop == end) return number;
      if constexpr (std::is_integral_v<T>) {
        throw std::runtime_error(NameOf(key) + " must be a whole number from " +
                                 std::to_string(std::numeric_limits<T>::min()) + " to " +
                                 std::to_string(std::numeric_limits<T>::max()));
      }
      throw std::runtime_error(NameOf(key) + " must be a number");
    } else {
      return T(text);
    }
  }

  template <typename Function>
  static void Run(void* state, spool_task* task, spool_bytes input_bytes) noexcept {
    const Function& function = *static_cast<const Function*>(state);
    const std::string_view input(input_bytes.data, input_bytes.size);
    TaskContext context(task);
    try {
      if constexpr (std::is_void_v<decltype(function(context, input))>) {
        function(context, input);
      } else {
        context.AppendResult(function(context, input));
      }
    } catch (const TaskEnded&) {
      // The host knows why.
    } catch (const PermanentError& error) {
      internal::plugin_host->fail(task, SPOOL_ERROR_PERMANENT, internal::ToBytes(error.what()));
    } catch (...) {
      internal::plugin_host->fail(task, SPOOL_ERROR_RETRYABLE,
                                  internal::ToBytes(DescribeCurrentException()));
    }
  }

  // Valid until the caller's handler ends.
  static const char* DescribeCurrentException() noexcept {
    try {
      throw;
    } catch (const std::exception& error) {
      return error.what();
    } catch (const std::string& message) {
      return message.c_str();
    } catch (const char* message) {
      return message;
    } catch (...) {
      return "threw something that is not a std::exception";
    }
  }

  std::string name_;
  spool_setup* setup_;
  std::deque<Type> types_;  // Not a vector: the tables point into it.
  std::vector<const spool_task_type*> type_tables_;
  spool_plugin table_ = {};
};

}  // namespace spool

// Defines the plugin, once in each shared object. The block that follows runs when the plugin is
// loaded, which is also in a trial process and in each worker process, with `plugin` naming a
// spool::Plugin&. If it throws, the plugin is refused. NOLINTBEGIN(bugprone-macro-parentheses):
// `plugin` is a name being declared.
#define SPOOL_PLUGIN(name, version, plugin)                                                    \
  static void SpoolPluginBody(::spool::Plugin&);                                               \
  extern "C" const spool_plugin* spool_plugin_v1(const spool_host* host, spool_setup* setup) { \
    return ::spool::Plugin::SetUp(host, setup, name, version, SpoolPluginBody);                \
  }                                                                                            \
  static void SpoolPluginBody(::spool::Plugin& plugin)
// NOLINTEND(bugprone-macro-parentheses)

#endif  // SPOOL_PLUGIN_H_
