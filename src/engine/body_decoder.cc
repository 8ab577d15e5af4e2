#include "engine/body_decoder.h"

#include <arrow/result.h>
#include <arrow/util/compression.h>

#include "engine/query_error.h"

namespace forebay::engine {
namespace {

constexpr size_t kBufferSize = size_t{256} * 1024;

arrow::Compression::type CompressionOf(std::string_view encoding) {
  if (encoding == "gzip" || encoding == "deflate") return arrow::Compression::GZIP;
  if (encoding == "zstd") return arrow::Compression::ZSTD;
  if (encoding == "lz4") return arrow::Compression::LZ4_FRAME;
  if (encoding == "br") return arrow::Compression::BROTLI;
  Refuse(Code::kNotImplemented,
         std::format("Content-Encoding '{}' is not supported. Use gzip, deflate, zstd, lz4 or br.", encoding));
}

void Check(const arrow::Status& status) {
  if (status.ok()) return;
  Refuse(Code::kCannotDecompress, "The body does not match its Content-Encoding: " + status.message());
}

template <typename Value>
Value Checked(arrow::Result<Value> result) {
  Check(result.status());
  return result.MoveValueUnsafe();
}

}  // namespace

BodyDecoder::BodyDecoder(std::string_view encoding, Sink sink) : sink_(std::move(sink)) {
  if (encoding.empty() || encoding == "identity") return;
  decompressor_ = Checked(Checked(arrow::util::Codec::Create(CompressionOf(encoding)))->MakeDecompressor());
  buffer_.resize(kBufferSize);
}

void BodyDecoder::Write(std::string_view bytes) {
  if (!decompressor_) {
    sink_(bytes);
    return;
  }
  for (bool output_pending = false; !bytes.empty() || output_pending;) {
    const auto step =
        Checked(decompressor_->Decompress(std::ssize(bytes), reinterpret_cast<const uint8_t*>(bytes.data()),
                                          kBufferSize, reinterpret_cast<uint8_t*>(buffer_.data())));
    bytes.remove_prefix(step.bytes_read);
    sink_(std::string_view(buffer_).substr(0, step.bytes_written));
    inside_frame_ = !decompressor_->IsFinished();
    output_pending = inside_frame_ && step.bytes_written > 0;
    // A body may be several frames, one after another.
    if (!inside_frame_) Check(decompressor_->Reset());
  }
}

void BodyDecoder::Finish() const {
  if (inside_frame_) Refuse(Code::kCannotDecompress, "The compressed body is cut off. Send it again.");
}

}  // namespace forebay::engine
