#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace arrow::util {
class Decompressor;
}

namespace forebay::engine {

// Undoes a request's Content-Encoding. httplib cannot: it lacks lz4, which drivers use by default, and takes a
// compressed stream that stops short for a whole one.
class BodyDecoder final {
 public:
  using Sink = std::function<void(std::string_view)>;

  BodyDecoder(std::string_view encoding, Sink sink);

  void Write(std::string_view bytes);
  // Throws if the body stopped inside a compressed frame.
  void Finish() const;

 private:
  Sink sink_;
  std::shared_ptr<arrow::util::Decompressor> decompressor_;  // Null for a plain body.
  std::string buffer_;
  bool inside_frame_ = false;
};

}  // namespace forebay::engine
