#include "change/value.h"

namespace forebay {
namespace {

constexpr size_t kBlockBytes = size_t{64} << 10;

}  // namespace

std::span<const Value> Arena::Keep(std::span<const Value> values) {
  const std::span<Value> kept = Values(values.size());
  std::ranges::copy(values, kept.begin());
  return kept;
}

std::string_view Arena::Keep(std::string_view text) {
  const std::span<char> kept = Chars(text.size());
  std::ranges::copy(text, kept.begin());
  return {kept.data(), kept.size()};
}

void Arena::Clear() {
  if (blocks_.empty()) return;
  blocks_.resize(1);
  free_ = {blocks_.front().get(), kBlockBytes};
}

void Arena::Grow(size_t bytes) {
  const size_t size = std::max(bytes, kBlockBytes);
  free_ = {blocks_.emplace_back(std::make_unique_for_overwrite<char[]>(size)).get(), size};
}

}  // namespace forebay
