#include "lake/export.h"

#include <arrow/array.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/writer.h>

#include <utility>

#include "base/arrow_status.h"

namespace forebay::lake {
namespace {

// Collects bytes for the caller to take, so that the sink never throws through Parquet's code.
class Outbox final : public arrow::io::OutputStream {
 public:
  arrow::Status Write(const void* data, int64_t size) override {
    pending_.append(static_cast<const char*>(data), size);
    written_ += size;
    return arrow::Status::OK();
  }
  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }
  [[nodiscard]] arrow::Result<int64_t> Tell() const override { return written_; }

  std::string Take() { return std::exchange(pending_, {}); }

 private:
  std::string pending_;
  int64_t written_ = 0;
};

}  // namespace

void ExportParquet(Scan& scan, const std::function<void(std::string_view)>& sink) {
  const auto stored = ArrowSchema(scan.schema(), Layout::kRows);
  std::vector<int> positions;
  arrow::FieldVector fields;
  for (int position = 0; const Column& column : scan.schema().columns) {
    if (!column.hidden) {
      positions.push_back(position);
      fields.push_back(stored->field(position)->WithName(column.name));
    }
    ++position;
  }
  const auto outbox = std::make_shared<Outbox>();
  const auto properties = parquet::WriterProperties::Builder().compression(arrow::Compression::ZSTD)->build();
  const auto writer =
      Unwrap(parquet::arrow::FileWriter::Open(arrow::Schema(fields), arrow::default_memory_pool(), outbox, properties));
  while (const Batch rows = scan.Next()) {
    if (rows->num_rows() == 0) continue;
    Check(writer->NewRowGroup());
    for (const int position : positions) Check(writer->WriteColumnChunk(*rows->column(position)));
    sink(outbox->Take());
  }
  Check(writer->Close());
  sink(outbox->Take());
}

}  // namespace forebay::lake
