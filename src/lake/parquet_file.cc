#include "lake/parquet_file.h"

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/chunked_array.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/util/base64.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>

#include <algorithm>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/json.h"
#include "lake/keys.h"

namespace forebay::lake {
namespace {

constexpr auto kFooterKey = "forebay";
constexpr int kFormatVersion = 1;

// A look-up decodes whole column chunks, so they stay about this small however wide the values are.
constexpr size_t kChunkBytes = size_t{1} << 20;
// Nothing is looked up in an append table.
constexpr size_t kAppendFactor = 8;
constexpr int64_t kPageBytes = int64_t{128} << 10;
constexpr int64_t kSampleRows = 256;

// Whether a sample holds so few distinct values that a dictionary pays for its hashing.
bool Repeats(const arrow::Array& array) {
  const int width = array.type()->byte_width();
  const bool binary = arrow::is_binary_like(array.type_id());
  if (!binary && (width <= 0 || width > 8)) return false;
  std::unordered_set<std::string_view> distinct;
  size_t sampled = 0;
  for (int64_t row = 0; row < array.length(); row += (array.length() / kSampleRows) + 1) {
    if (array.IsNull(row)) continue;
    ++sampled;
    distinct.insert(binary ? static_cast<const arrow::BinaryArray&>(array).GetView(row)
                           : std::string_view(array.data()->GetValues<char>(1, (array.offset() + row) * width), width));
  }
  return distinct.size() * 3 < sampled * 2;
}

bool IsInteger(arrow::Type::type type) {
  return arrow::is_integer(type) || type == arrow::Type::TIMESTAMP || type == arrow::Type::DATE32;
}

std::shared_ptr<parquet::WriterProperties> Properties(const Schema& schema, const arrow::RecordBatch& batch) {
  parquet::WriterProperties::Builder properties;
  properties.compression(arrow::Compression::ZSTD)
      ->compression_level(1)
      ->data_pagesize(kPageBytes * (schema.keyed() ? 1 : kAppendFactor))
      ->max_rows_per_page(schema.keyed() ? 20'000 : 1 << 20)
      ->write_batch_size(4096)
      ->disable_dictionary()
      ->disable_statistics()
      ->enable_store_decimal_as_integer()
      ->enable_page_checksum()
      ->enable_write_page_index()
      ->set_size_statistics_level(parquet::SizeStatisticsLevel::None);
  for (int i = 0; i < batch.num_columns(); ++i) {
    const std::string& name = batch.column_name(i);
    const auto column = batch.column(i);
    const bool key = std::ranges::contains(schema.key, i);
    if (!key && Repeats(*column)) {
      properties.enable_dictionary(name);
    } else if (IsInteger(column->type_id())) {
      properties.encoding(name, parquet::Encoding::DELTA_BINARY_PACKED);
    }
    // The bounds of free text, random ids and nested values cost a comparison a value, and seldom prune.
    if (key || (arrow::is_fixed_width(column->type_id()) && column->type_id() != arrow::Type::EXTENSION))
      properties.enable_statistics(name);
  }
  return properties.build();
}

int64_t GroupEnd(const arrow::RecordBatch& batch, int64_t begin, size_t chunk_bytes) {
  int64_t end = batch.num_rows();
  for (const auto& column : batch.columns()) {
    const auto ends = std::views::iota(begin + 1, end);
    end = begin + 1 +
          (std::ranges::partition_point(ends, [&](int64_t at) { return BytesOf(*column, begin, at) < chunk_bytes; }) -
           ends.begin());
  }
  return end;
}

}  // namespace

Bytes EncodeParquet(const Schema& schema, const Batch& batch) {
  const auto out = Unwrap(arrow::io::BufferOutputStream::Create(static_cast<int64_t>(BytesOf(*batch) / 2)));
  const auto writer = Unwrap(parquet::arrow::FileWriter::Open(*batch->schema(), arrow::default_memory_pool(), out,
                                                              Properties(schema, *batch)));
  const KeyEncoder key_of(schema, *batch);
  Json footer{{"format", kFormatVersion}};
  for (int64_t begin = 0; begin < batch->num_rows();) {
    const int64_t end = GroupEnd(*batch, begin, kChunkBytes * (schema.keyed() ? 1 : kAppendFactor));
    footer["first_keys"].push_back(arrow::util::base64_encode(key_of(begin)));
    Check(writer->NewRowGroup());
    for (const auto& column : batch->columns()) Check(writer->WriteColumnChunk(*column->Slice(begin, end - begin)));
    begin = end;
  }
  Check(writer->AddKeyValueMetadata(arrow::key_value_metadata({kFooterKey}, {footer.dump()})));
  Check(writer->Close());
  return Unwrap(out->Finish());
}

template <typename Read>
auto ParquetFile::Reading(Read read) {
  try {
    return read();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    Fail(ErrorKind::kDamaged, "The lake's file {} cannot be read: {}", name_, error.what());
  }
}

ParquetFile::ParquetFile(std::shared_ptr<arrow::io::RandomAccessFile> file, std::string name) : name_(std::move(name)) {
  Reading([&] {
    parquet::ReaderProperties properties;
    properties.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties arrow_properties(/*use_threads=*/false);
    arrow_properties.set_pre_buffer(false);
    arrow_properties.set_arrow_extensions_enabled(true);
    parquet::arrow::FileReaderBuilder builder;
    Check(builder.Open(std::move(file), properties));
    reader_ = Unwrap(builder.properties(arrow_properties)->Build());
    const auto metadata = reader_->parquet_reader()->metadata()->key_value_metadata();
    Ensure(metadata != nullptr);
    const Json footer = Json::parse(Unwrap(metadata->Get(kFooterKey)));
    Ensure(footer.at("format") == kFormatVersion);
    for (const Json& key : footer.at("first_keys")) {
      first_keys_.push_back(Unwrap<std::string>(arrow::util::base64_decode(key.get<std::string>())));
    }
  });
}

ParquetFile::~ParquetFile() = default;

int ParquetFile::columns() const {
  return reader_->parquet_reader()->metadata()->schema()->group_node()->field_count();
}

int64_t ParquetFile::RowsIn(int group) const {
  return reader_->parquet_reader()->metadata()->RowGroup(group)->num_rows();
}

Batch ParquetFile::ReadGroup(int group) {
  std::shared_ptr<arrow::Schema> schema;
  Reading([&] { Check(reader_->GetSchema(&schema)); });
  arrow::ArrayVector arrays(schema->num_fields());
  for (int position = 0; position < schema->num_fields(); ++position) arrays[position] = ReadColumn(group, position);
  return arrow::RecordBatch::Make(schema, RowsIn(group), std::move(arrays));
}

ArrayPtr ParquetFile::ReadColumn(int group, int position) {
  return Reading([&] {
    std::shared_ptr<arrow::ChunkedArray> chunks;
    Check(reader_->RowGroup(group)->Column(position)->Read(&chunks));

    return chunks->num_chunks() == 1 ? chunks->chunk(0) : Unwrap(arrow::Concatenate(chunks->chunks()));
  });
}

}  // namespace forebay::lake
