#pragma once

#include <string>

// A "URL" here is anything that libpq takes: postgres://… or keyword=value pairs. These functions throw if it is not
// valid, and never repeat it in a message.
namespace forebay::postgres {

// user@host:port/database, with no secret in it.
std::string DescribeUrl(const std::string& url);

// Makes it mean the same to another process on this machine: file names become absolute, and libpq's PG… variables
// are written into it.
std::string PinUrl(const std::string& url);

}  // namespace forebay::postgres
