#pragma once

#include <cstdint>
#include <stop_token>
#include <string>
#include <vector>

#include "base/http_client.h"

namespace forebay::formats {

struct RegistryAddress {
  std::string url;      // It may hold a login. Empty if there is no registry.
  std::string ca_file;  // If not empty, what is trusted in place of the system's authorities.
  std::string certificate_file;
  std::string key_file;
  std::string token;  // A bearer token.
};

struct RegisteredSchema {
  std::string format;  // AVRO, JSON or PROTOBUF.
  std::string text;
  std::vector<std::string> references;  // Their texts, each after those that it needs.
};

// A client of a Confluent Schema Registry. Not thread-safe.
class Registry final {
 public:
  // Throws kInvalid if the address is not valid. Sends nothing.
  Registry(const RegistryAddress& address, std::stop_token stop);

  // Throws kInvalid, with the fix, unless the registry answers and takes the login.
  void Check();
  // Throws kDamaged if the registry itself says that it has no such schema. Every other failure is kUnavailable.
  RegisteredSchema Fetch(int32_t id);

 private:
  // Throws kUnavailable unless the status is 200 or 404.
  HttpResponse Get(const std::string& path, const HttpParameters& parameters = {});

  HttpEndpoint endpoint_;
  HttpClient http_;
  std::stop_token stop_;
};

}  // namespace forebay::formats
