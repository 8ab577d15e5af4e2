#include "change/column_builder.h"

#include <arrow/array/data.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_builders.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.h"

namespace forebay {

ColumnBuilder::ColumnBuilder(const Type& type) : width_(type.width()) {
  if (type.kind == Kind::kList) elements_ = std::make_unique<ColumnBuilder>(type.children.front());
}

void ColumnBuilder::EndAt(int64_t end) {
  Ensure(end <= std::numeric_limits<int32_t>::max());
  if (length_ == 0) Check(offsets_.Advance(sizeof(int32_t)));
  const auto offset = static_cast<int32_t>(end);
  Check(offsets_.Append(&offset, sizeof offset));
  ++length_;
}

void ColumnBuilder::AppendNull() {
  nulls_.push_back(length_);
  if (width_ == 0) {
    EndAt(elements_ ? elements_->length_ : values_.length());
  } else {
    Check(values_.Advance(width_));
    ++length_;
  }
}

void ColumnBuilder::Reserve(double factor) {
  for (arrow::BufferBuilder* buffer : {&values_, &offsets_}) {
    const auto bytes = static_cast<int64_t>(static_cast<double>(buffer->length()) * factor);
    if (bytes > buffer->capacity()) Check(buffer->Resize(bytes, /*shrink_to_fit=*/false));
  }
  if (elements_) elements_->Reserve(factor);
}

void ColumnBuilder::Encode(int32_t index, std::string& out) const {
  const bool null = !nulls_.empty() && nulls_.back() >= index && std::ranges::binary_search(nulls_, index);
  out.push_back(null ? '\0' : '\1');
  if (null) return;
  const char* values = values_.data_as<char>();
  if (width_ != 0) {
    out.append(values + (static_cast<ptrdiff_t>(index) * width_), width_);
    return;
  }
  const int32_t begin = offsets_.data_as<int32_t>()[index];
  const int32_t size = offsets_.data_as<int32_t>()[index + 1] - begin;
  out.append(reinterpret_cast<const char*>(&size), sizeof size);
  if (elements_) {
    for (int32_t i = 0; i < size; ++i) elements_->Encode(begin + i, out);
  } else if (size > 0) {
    out.append(values + begin, size);
  }
}

std::shared_ptr<arrow::ArrayData> ColumnBuilder::Finish(const std::shared_ptr<arrow::DataType>& type) {
  auto data = arrow::ArrayData::Make(type, length_, {nullptr}, static_cast<int64_t>(nulls_.size()));
  if (!nulls_.empty()) {
    data->buffers[0] = Unwrap(arrow::AllocateEmptyBitmap(length_));
    uint8_t* valid = data->buffers[0]->mutable_data();
    arrow::bit_util::SetBitsTo(valid, 0, length_, true);
    for (const int32_t index : nulls_) arrow::bit_util::ClearBit(valid, index);
  }
  if (width_ == 0) {
    if (length_ == 0) Check(offsets_.Advance(sizeof(int32_t)));
    data->buffers.push_back(Unwrap(offsets_.Finish(false)));
  }
  if (elements_) {
    data->child_data.push_back(elements_->Finish(type->field(0)->type()));
  } else {
    auto values = Unwrap(values_.Finish(false));
    if (type->id() == arrow::Type::BOOL) values = Unwrap(arrow::internal::BytesToBits(values->span_as<uint8_t>()));
    data->buffers.push_back(std::move(values));
  }
  length_ = 0;
  nulls_ = {};
  return data;
}

}  // namespace forebay
