#include "postgres/url.h"

#include <libpq-fe.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>

#include "base/error.h"
#include "base/text.h"

namespace forebay::postgres {
namespace {

using Options = std::map<std::string, std::string>;

constexpr auto kFileOptions =
    std::to_array<std::string_view>({"sslrootcert", "sslcert", "sslkey", "sslcrl", "sslcrldir", "passfile"});

// libpq's messages may quote any part of the URL. The name of a parameter that follows the host is safe to repeat.
void RefuseUnknownParameter(const std::string& url, std::string_view message) {
  constexpr std::string_view kUnknown = "invalid URI query parameter: ";
  if (message.starts_with(kUnknown) && !url.substr(url.find('?') + 1).contains('@')) {
    Fail(ErrorKind::kInvalid, "The source's URL has the parameter {}, which libpq does not know. Take it out.",
         Trim(message.substr(kUnknown.size())));
  }
}

bool HasUnescapedAtInPath(std::string_view url) {
  if (!url.starts_with("postgres://") && !url.starts_with("postgresql://")) return false;
  const std::string_view path = url.substr(std::min(url.find('/', url.find("//") + 2), url.size()));
  return path.substr(0, path.find('?')).contains('@');
}

Options Parse(const std::string& url, bool with_environment) {
  char* message = nullptr;
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> parsed(PQconninfoParse(url.c_str(), &message),
                                                                            PQconninfoFree);
  if (const std::unique_ptr<char, decltype(&PQfreemem)> owned(message, PQfreemem); owned)
    RefuseUnknownParameter(url, message);
  Options options;
  for (const PQconninfoOption* option = parsed.get(); option != nullptr && option->keyword != nullptr; ++option) {
    const char* value = option->val;
    if (value == nullptr && with_environment && option->envvar != nullptr) value = secure_getenv(option->envvar);
    if (value != nullptr) options[option->keyword] = value;
  }
  // An unescaped @ or / in a password spills it into the host, port or database, which messages repeat.
  const bool spilled = options["host"].find('@', 1) != std::string::npos ||
                       options["port"].find_first_not_of("0123456789,") != std::string::npos ||
                       HasUnescapedAtInPath(url);
  if (!parsed || url.empty() || spilled) {
    Fail(ErrorKind::kInvalid,
         "The source's URL is not valid. Write it as postgres://user:password@host:5432/database, with libpq's "
         "parameters after a ?. In a password or a name, write @ as %40, / as %2F and % as %25.");
  }
  std::erase_if(options, [](const auto& option) { return option.second.empty(); });
  return options;
}

}  // namespace

std::string DescribeUrl(const std::string& url) {
  Options options = Parse(url, false);
  return std::format("postgres://{}{}{}{}{}/{}", options["user"], options["user"].empty() ? "" : "@", options["host"],
                     options["port"].empty() ? "" : ":", options["port"], options["dbname"]);
}

std::string PinUrl(const std::string& url) {
  std::string pinned;
  for (auto [keyword, value] : Parse(url, true)) {
    if (std::ranges::contains(kFileOptions, keyword) && value != "system") value = std::filesystem::absolute(value);
    pinned += keyword + "='";
    for (const char c : value) pinned += c == '\'' || c == '\\' ? std::string{'\\', c} : std::string{c};
    pinned += "' ";
  }
  return pinned;
}

}  // namespace forebay::postgres
