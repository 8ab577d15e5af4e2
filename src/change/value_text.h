#pragma once

#include <string>

#include "change/value.h"

namespace forebay {

// As a text column shows it: text and bytes as they are, times as ClickHouse writes them, and nested values as JSON.
void WriteText(const Value& value, std::string& out);

// Bytes are written in base 64.
void WriteJson(const Value& value, std::string& out);

}  // namespace forebay
