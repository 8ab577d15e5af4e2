#include "lake/keys.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/util/bit_util.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <ranges>
#include <utility>

#include "base/error.h"

namespace forebay::lake {
namespace {

static_assert(std::endian::native == std::endian::little);

template <typename Unsigned>
void AppendOrdered(const char* value, bool floating, std::string& out) {
  constexpr Unsigned kSign = Unsigned{1} << ((sizeof(Unsigned) * 8) - 1);
  Unsigned bits = 0;
  std::memcpy(&bits, value, sizeof bits);
  bits = std::byteswap(static_cast<Unsigned>(floating && (bits & kSign) != 0 ? ~bits : bits ^ kSign));
  out.append(reinterpret_cast<const char*>(&bits), sizeof bits);
}

void AppendNumber(const char* value, int width, bool floating, std::string& out) {
  if (width == 8) {
    AppendOrdered<uint64_t>(value, floating, out);
  } else if (width == 4) {
    AppendOrdered<uint32_t>(value, floating, out);
  } else {
    out.push_back(static_cast<char>(value[width - 1] ^ 0x80));
    for (int i = width - 2; i >= 0; --i) out.push_back(value[i]);
  }
}

// A zero byte is written 00 FF, and the end is 00 00.
void AppendBytes(std::string_view bytes, std::string& out) {
  for (size_t zero = bytes.find('\0'); zero != std::string_view::npos; zero = bytes.find('\0')) {
    out.append(bytes.substr(0, zero + 1)).push_back('\xff');
    bytes.remove_prefix(zero + 1);
  }
  out.append(bytes).append(2, '\0');
}

arrow::ArrayVector KeyColumns(const Schema& schema, const arrow::RecordBatch& batch) {
  arrow::ArrayVector columns;
  for (const int position : schema.key) columns.push_back(batch.column(position));
  return columns;
}

// The keys of all rows of a batch.
class Keys final {
 public:
  Keys(const Schema& schema, const arrow::RecordBatch& batch) : ends_(batch.num_rows() + 1) {
    const KeyEncoder encoder(schema, batch);
    for (int64_t row = 0; row < batch.num_rows(); ++row) {
      encoder.Append(row, bytes_);
      ends_[row + 1] = bytes_.size();
    }
  }

  std::string_view operator[](int32_t row) const { return {bytes_.data() + ends_[row], ends_[row + 1] - ends_[row]}; }

 private:
  std::string bytes_;
  std::vector<size_t> ends_;
};

// Most comparisons end within the first 8 bytes in which keys differ, which are kept beside the row's number.
struct SortEntry {
  uint64_t head;
  int32_t row;
};

std::vector<SortEntry> SortEntries(const Keys& keys, int32_t rows) {
  std::string_view shared = keys[0];
  for (int32_t row = 1; row < rows && !shared.empty(); ++row) {
    shared = {shared.begin(), std::ranges::mismatch(shared, keys[row]).in1};
  }
  std::vector<SortEntry> entries(rows);
  for (int32_t row = 0; row < rows; ++row) {
    uint64_t head = 0;
    keys[row].copy(reinterpret_cast<char*>(&head), sizeof head, shared.size());
    entries[row] = {.head = std::byteswap(head), .row = row};
  }
  return entries;
}

}  // namespace

KeyEncoder::KeyEncoder(const Schema& schema, const arrow::ArrayVector& key_columns) {
  for (size_t i = 0; i < schema.key.size(); ++i) {
    const Type& type = schema.columns[schema.key[i]].type;
    Ensure(!type.nested() && key_columns[i]->null_count() == 0);
    parts_.push_back({.kind = type.kind, .width = type.width(), .data = key_columns[i]->data()});
  }
}

KeyEncoder::KeyEncoder(const Schema& schema, const arrow::RecordBatch& batch)
    : KeyEncoder(schema, KeyColumns(schema, batch)) {}

void KeyEncoder::Append(int64_t row, std::string& out) const {
  for (const auto& [kind, width, data] : parts_) {
    const int64_t index = data->offset + row;
    if (width == 0) {
      const int32_t* offsets = data->GetValues<int32_t>(1) + row;
      AppendBytes({data->GetValues<char>(2, offsets[0]), static_cast<size_t>(offsets[1] - offsets[0])}, out);
    } else if (kind == Kind::kBool) {
      out.push_back(static_cast<char>(arrow::bit_util::GetBit(data->GetValues<uint8_t>(1, 0), index)));
    } else if (kind == Kind::kUuid) {
      out.append(data->GetValues<char>(1, index * width), width);
    } else {
      AppendNumber(data->GetValues<char>(1, index * width), width, kind == Kind::kFloat32 || kind == Kind::kFloat64,
                   out);
    }
  }
}

std::string KeyEncoder::operator()(int64_t row) const {
  std::string key;
  Append(row, key);
  return key;
}

int32_t KeyEncoder::LowerBound(std::string_view key) const {
  const auto rows = std::views::iota(0, static_cast<int32_t>(parts_.front().data->length));
  std::string candidate;
  const auto found = std::ranges::partition_point(rows, [&](int32_t row) {
    candidate.clear();
    Append(row, candidate);
    return candidate < key;
  });
  return static_cast<int32_t>(found - rows.begin());
}

std::string TimeKey(int64_t micros) {
  std::string key;
  AppendOrdered<uint64_t>(reinterpret_cast<const char*>(&micros), false, key);
  return key;
}

Batch SortByKey(const Schema& schema, const Batch& batch) {
  const auto rows = static_cast<int32_t>(batch->num_rows());
  if (rows < 2 || !schema.keyed()) return batch;
  const Keys keys(schema, *batch);
  const auto ordinals =
      LayoutOf(schema, *batch) == Layout::kChanges ? Ordinals(schema, *batch) : std::span<const int64_t>();
  const auto before = [&](const SortEntry& a, const SortEntry& b) {
    if (a.head != b.head) return a.head < b.head;
    if (const int order = keys[a.row].compare(keys[b.row]); order != 0) return order < 0;
    return !ordinals.empty() && ordinals[a.row] < ordinals[b.row];
  };
  std::vector<SortEntry> entries = SortEntries(keys, rows);
  if (std::ranges::is_sorted(entries, before)) return batch;
  std::ranges::sort(entries, before);
  RowIndexes order(rows);
  std::ranges::transform(entries, order.begin(), &SortEntry::row);
  return TakeRows(batch, order);
}

}  // namespace forebay::lake
