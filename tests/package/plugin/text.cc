#include <spool/plugin.h>

std::string Reverse(spool::TaskContext& /*task*/, std::string_view input) {
  if (input.empty()) throw spool::PermanentError("nothing to reverse");
  return {input.rbegin(), input.rend()};
}

SPOOL_PLUGIN("text", "1.0.0", plugin) { plugin.Add("reverse", "Reverses its input.", Reverse); }
