#include "formats/registry.h"

#include <functional>
#include <set>

#include "base/error.h"
#include "base/json.h"
#include "base/waiting.h"

namespace forebay::formats {
namespace {

constexpr int kSchemaNotFound = 40403;
constexpr size_t kMostBytes = size_t{16} << 20;
constexpr size_t kMostReferences = 1000;

HttpEndpoint EndpointOf(const RegistryAddress& address) {
  if (address.url.empty()) return {};
  HttpEndpoint endpoint = HttpEndpoint::Parse(address.url);
  if (!address.token.empty() && !endpoint.user.empty()) {
    Fail(ErrorKind::kInvalid, "The registry has both a login in its URL and a token. Give one of them.");
  }
  if (!address.key_file.empty() && address.certificate_file.empty()) {
    Fail(ErrorKind::kInvalid, "--registry-key needs its certificate. Give that with --registry-cert.");
  }
  if (!(address.ca_file.empty() && address.certificate_file.empty()) && !endpoint.url.starts_with("https:")) {
    Fail(ErrorKind::kInvalid, "The registry has certificates, but {} does not use TLS. Write https://.", endpoint.url);
  }
  endpoint.token = address.token;
  endpoint.ca_file = address.ca_file;
  endpoint.certificate_file = address.certificate_file;
  endpoint.key_file = address.key_file;
  return endpoint;
}

// The body is never shown, because a proxy's error page may repeat the login.
[[noreturn]] void FailAsNoRegistry(const HttpEndpoint& endpoint, const HttpResponse& reply) {
  Fail(ErrorKind::kUnavailable, "{} does not answer as a schema registry does (HTTP {}). Check the URL and its path.",
       endpoint.url, reply.status);
}

Json BodyOf(const HttpResponse& reply) { return Json::parse(reply.body, nullptr, /*allow_exceptions=*/false); }

bool Has(const Json& object, std::string_view name, bool (Json::*is_of_type)() const noexcept) {
  const auto found = object.find(name);
  return found != object.end() && std::invoke(is_of_type, *found);
}

using Reference = std::pair<std::string, int64_t>;  // A subject and a version.

struct Entry {
  std::string format = "AVRO";
  std::string text;
  std::vector<Reference> references;
};

Entry EntryOf(const HttpEndpoint& endpoint, const HttpResponse& reply) {
  const Json body = BodyOf(reply);
  if (!reply.ok() || !Has(body, "schema", &Json::is_string)) FailAsNoRegistry(endpoint, reply);
  Entry entry{.text = body["schema"]};
  if (Has(body, "schemaType", &Json::is_string)) entry.format = body["schemaType"];
  if (!Has(body, "references", &Json::is_array)) return entry;
  for (const Json& reference : body["references"]) {
    if (!Has(reference, "subject", &Json::is_string) || !Has(reference, "version", &Json::is_number_integer)) {
      FailAsNoRegistry(endpoint, reply);
    }
    entry.references.emplace_back(reference["subject"], reference["version"]);
  }
  return entry;
}

}  // namespace

Registry::Registry(const RegistryAddress& address, std::stop_token stop)
    : endpoint_(EndpointOf(address)), http_(endpoint_), stop_(std::move(stop)) {}

void Registry::Check() {
  try {
    const HttpResponse reply = Get("/subjects");
    if (!reply.ok() || !BodyOf(reply).is_array()) FailAsNoRegistry(endpoint_, reply);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnavailable) throw;
    throw Error(ErrorKind::kInvalid, error.what());
  }
}

RegisteredSchema Registry::Fetch(int32_t id) {
  const HttpResponse reply = Get(std::format("/schemas/ids/{}", id));
  if (!reply.ok()) {
    const Json body = BodyOf(reply);
    if (Has(body, "error_code", &Json::is_number) && body["error_code"] == kSchemaNotFound) {
      Fail(ErrorKind::kDamaged, "It names the schema id {}, which the registry does not have.", id);
    }
  }
  const Entry root = EntryOf(endpoint_, reply);
  RegisteredSchema schema{.format = root.format, .text = root.text};
  if (root.format != "AVRO") return schema;

  std::set<Reference> seen;
  size_t bytes = 0;
  const std::function<void(const Entry&)> add_references = [&](const Entry& entry) {
    for (const auto& [subject, version] : entry.references) {
      if (!seen.emplace(subject, version).second) continue;
      // A version that was deleted softly still serves the schemas that refer to it.
      const HttpResponse found =
          Get(std::format("/subjects/{}/versions/{}", UrlEncode(subject), version), {{"deleted", "true"}});
      if (!found.ok()) {
        Fail(ErrorKind::kUnavailable,
             "The schema {} refers to version {} of {}, which the registry at {} does not have. Register it again.", id,
             version, subject, endpoint_.url);
      }
      bytes += found.body.size();
      if (seen.size() > kMostReferences || bytes > kMostBytes) {
        Fail(ErrorKind::kDamaged, "Its schema, {}, refers to more than {} others, or to more than {} MiB of them.", id,
             kMostReferences, kMostBytes >> 20);
      }
      Entry needed = EntryOf(endpoint_, found);
      add_references(needed);
      schema.references.push_back(std::move(needed.text));
    }
  };
  add_references(root);
  return schema;
}

HttpResponse Registry::Get(const std::string& path, const HttpParameters& parameters) {
  if (endpoint_.url.empty()) Fail(ErrorKind::kUnavailable, "There is no schema registry. Give one with --registry.");
  HttpResponse reply;
  try {
    reply = http_.Send({.method = "GET",
                        .path = path,
                        .parameters = parameters,
                        .content_type = "application/json",
                        .timeout = 20s,
                        .most_bytes = kMostBytes},
                       stop_);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnavailable) throw;
    Fail(ErrorKind::kUnavailable, "The schema registry cannot be reached. {}\nCheck {}.", error.what(),
         endpoint_.url.starts_with("https:") ? "its URL, --registry-ca, --registry-cert and --registry-key"
                                             : "that it runs at that URL");
  }
  if (reply.status == 401 || reply.status == 403) {
    Fail(ErrorKind::kUnavailable,
         "The schema registry at {} refuses the login (HTTP {}). Give a user and a password in its URL, or "
         "--registry-token, that may read schemas.",
         endpoint_.url, reply.status);
  }
  if (reply.status >= 500 || reply.status == 408 || reply.status == 429) {
    Fail(ErrorKind::kUnavailable, "The schema registry at {} is not serving now (HTTP {}).", endpoint_.url,
         reply.status);
  }
  if (reply.status != 200 && reply.status != 404) FailAsNoRegistry(endpoint_, reply);
  return reply;
}

}  // namespace forebay::formats
