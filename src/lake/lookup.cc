#include "lake/lookup.h"

#include <arrow/array.h>
#include <arrow/array/concatenate.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <ranges>
#include <set>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "change/batch.h"
#include "lake/keys.h"

namespace forebay::lake {
namespace {

// The rows of one group whose keys start with the prefix numbered `probe`.
struct Match {
  size_t probe;
  int32_t begin;
  int32_t end;
};

struct GroupMatches {
  RunReader& run;
  int group;
  arrow::ArrayVector key_columns;
  ArrayPtr ops;
  std::vector<Match> matches;

  [[nodiscard]] bool IsDelete(int32_t row) const { return ops->data()->GetValues<Op>(1)[row] == Op::kDelete; }
};

// Visits the groups that hold any of the prefixes, newest first, until each is settled.
class Search final {
 public:
  Search(const Schema& schema, const std::vector<std::string>& prefixes)
      : schema_(schema), prefixes_(prefixes), open_(prefixes.size()), settled_(prefixes.size()) {
    std::ranges::iota(open_, 0);
  }

  void Settle(size_t probe) { settled_[probe] = true; }
  [[nodiscard]] bool all_settled() const { return open_.empty(); }
  [[nodiscard]] bool settled(size_t probe) const { return settled_[probe]; }

  // Returns false as soon as `visit` does.
  bool Run(std::span<RunReader* const> runs, const std::function<bool(const GroupMatches&)>& visit) {
    for (RunReader* run : runs | std::views::reverse) {
      if (Between(run->run().min_key, run->run().max_key).empty()) continue;
      const std::vector<std::string>& firsts = run->FirstKeys();
      for (int group = static_cast<int>(firsts.size()) - 1; group >= 0; --group) {
        const std::string& high = std::cmp_less(group + 1, firsts.size()) ? firsts[group + 1] : run->run().max_key;
        const auto probes = Between(firsts[group], high);
        if (probes.empty()) continue;
        const GroupMatches found = MatchGroup(*run, group, probes);
        if (!found.matches.empty() && !visit(found)) return false;
      }
      run->Close();
      std::erase_if(open_, [&](size_t probe) { return settled_[probe]; });
    }

    return true;
  }

 private:
  [[nodiscard]] std::span<const size_t> Between(std::string_view low, std::string_view high) const {
    const auto begin = std::ranges::partition_point(
        open_, [&](size_t probe) { return prefixes_[probe] < low.substr(0, prefixes_[probe].size()); });
    return {begin,
            std::ranges::partition_point(begin, open_.end(), [&](size_t probe) { return prefixes_[probe] <= high; })};
  }

  GroupMatches MatchGroup(RunReader& run, int group, std::span<const size_t> probes) const {
    GroupMatches found{.run = run, .group = group, .key_columns = run.ReadKeyColumns(group)};
    const KeyEncoder key_of(schema_, found.key_columns);
    for (const size_t probe : probes) {
      if (settled_[probe]) continue;
      const int32_t begin = key_of.LowerBound(prefixes_[probe]);
      int32_t end = begin;
      while (end < found.key_columns.front()->length() && key_of(end).starts_with(prefixes_[probe])) ++end;
      if (end > begin) found.matches.push_back({.probe = probe, .begin = begin, .end = end});
    }
    if (!found.matches.empty()) found.ops = run.ReadColumn(group, FieldIndex(schema_, ChangeField::kOp));
    return found;
  }

  const Schema& schema_;
  const std::vector<std::string>& prefixes_;
  std::vector<size_t> open_;
  std::vector<bool> settled_;
};

}  // namespace

void FailMissingRow() { Fail(ErrorKind::kDamaged, "The source changed a row that the lake does not hold."); }

std::optional<FoundRows> FindRows(const Schema& schema, std::span<RunReader* const> runs,
                                  const std::vector<std::string>& keys, std::span<const int> positions,
                                  size_t max_bytes) {
  FoundRows result{.row_of_key = RowIndexes(keys.size(), -1)};
  std::vector<arrow::ArrayVector> pieces(positions.size());
  int32_t count = 0;
  size_t bytes = 0;
  Search search(schema, keys);
  const bool fits = search.Run(runs, [&](const GroupMatches& found) {
    RowIndexes rows;
    for (const Match& match : found.matches) {
      result.deleted.push_back(found.IsDelete(match.end - 1));
      rows.push_back(match.end - 1);
      result.row_of_key[match.probe] = count++;
      search.Settle(match.probe);
    }
    for (size_t i = 0; i < positions.size(); ++i) {
      pieces[i].push_back(TakeRows(found.run.ReadColumn(found.group, positions[i]), rows));
      bytes += BytesOf(*pieces[i].back(), 0, std::ssize(rows));
    }
    return bytes <= max_bytes;
  });
  if (!fits) return std::nullopt;
  for (const auto& column : pieces)
    result.columns.push_back(column.empty() ? nullptr : Unwrap(arrow::Concatenate(column)));
  return result;
}

std::vector<std::vector<int64_t>> FindOccurrences(const Schema& schema, std::span<RunReader* const> runs,
                                                  const std::vector<std::string>& prefixes,
                                                  std::span<const size_t> counts) {
  std::vector<std::vector<int64_t>> result(prefixes.size());
  std::set<std::pair<size_t, int64_t>> deleted;
  Search search(schema, prefixes);
  search.Run(runs, [&](const GroupMatches& found) {
    const auto* occurrences = found.key_columns.back()->data()->GetValues<int64_t>(1);
    for (const auto& [probe, begin, end] : found.matches) {
      for (int32_t row = end - 1; row >= begin && !search.settled(probe); --row) {
        if (found.IsDelete(row)) {
          deleted.emplace(probe, occurrences[row]);
        } else if (deleted.erase({probe, occurrences[row]}) == 0) {
          result[probe].push_back(occurrences[row]);
          if (result[probe].size() == counts[probe]) search.Settle(probe);
        }
      }
    }
    return true;
  });
  if (!search.all_settled()) FailMissingRow();
  return result;
}

}  // namespace forebay::lake
