// The inputs of many tasks in one buffer, so that a batch costs two allocations.

#ifndef SPOOL_SERVER_ENGINE_INPUTS_H_
#define SPOOL_SERVER_ENGINE_INPUTS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace spool::server {

class Inputs {
 public:
  Inputs() = default;

  // `ends` ascends, and its last value is the size of `data`.
  Inputs(std::string data, std::vector<uint32_t> ends)
      : data_(std::move(data)), ends_(std::move(ends)) {}

  explicit Inputs(std::string only) : data_(std::move(only)), ends_(1, data_.size()) {}

  // `strings` is a range of anything that converts to a string_view, under 4 GiB in all.
  template <typename Strings>
  static Inputs Pack(const Strings& strings) {
    Inputs packed;
    packed.ends_.reserve(std::size(strings));
    size_t end = 0;
    for (const std::string_view input : strings) packed.ends_.push_back(end += input.size());
    packed.data_.reserve(end);
    for (const std::string_view input : strings) packed.data_ += input;
    return packed;
  }

  uint32_t size() const { return ends_.size(); }
  const std::string& data() const { return data_; }
  const std::vector<uint32_t>& ends() const { return ends_; }

  std::string_view operator[](uint32_t index) const {
    return {data_.data() + Start(index), Bytes(index, 1)};
  }

  size_t Bytes(uint32_t first, uint32_t count) const { return Start(first + count) - Start(first); }

  // How many of the `count` inputs from `first` on fit into `bytes`.
  uint32_t CountWithin(uint32_t first, uint32_t count, size_t bytes) const {
    const auto begin = ends_.begin() + first;
    return std::upper_bound(begin, begin + count, Start(first) + bytes) - begin;
  }

  Inputs Slice(uint32_t first, uint32_t count) const {
    std::vector<uint32_t> ends(ends_.begin() + first, ends_.begin() + first + count);
    for (uint32_t& end : ends) end -= Start(first);
    return {data_.substr(Start(first), Bytes(first, count)), std::move(ends)};
  }

 private:
  uint32_t Start(uint32_t index) const { return index == 0 ? 0 : ends_[index - 1]; }

  std::string data_;
  std::vector<uint32_t> ends_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_INPUTS_H_
