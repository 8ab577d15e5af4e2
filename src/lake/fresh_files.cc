#include "lake/fresh_files.h"

#include <algorithm>

#include "change/batch_ops.h"

namespace forebay::lake {
namespace {

constexpr Duration kLifetime = 10s;

}  // namespace

void FreshFiles::Offer(const std::string& file, const Batch& rows, size_t most_bytes) {
  const Entry entry{.file = file, .rows = rows, .bytes = BytesOf(*rows), .offered = Clock::now()};
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [&](const Entry& held) { return entry.offered - held.offered > kLifetime; });
  size_t bytes = entry.bytes;
  for (const Entry& held : entries_) bytes += held.bytes;
  // The oldest stay, since they are read first.
  if (bytes <= most_bytes) entries_.push_back(entry);
}

Batch FreshFiles::Take(const std::string& file) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(entries_, file, &Entry::file);
  if (found == entries_.end()) return nullptr;
  Batch rows = std::move(found->rows);
  entries_.erase(found);
  return rows;
}

}  // namespace forebay::lake
