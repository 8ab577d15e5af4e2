#pragma once

#include "cli/api_client.h"

// A definition is the body that the API takes.
namespace forebay::cli {

void AddStream(const ServerLocation& server, const std::string& name, const Json& definition, bool replace);
void PeekStream(const ServerLocation& server, const Json& definition, int rows, bool json);
void ListStreams(const ServerLocation& server, bool json);
void RemoveStream(const ServerLocation& server, const std::string& name);
void ResumeStream(const ServerLocation& server, const std::string& name);
void ReplayStream(const ServerLocation& server, const std::string& name, bool overwrite);
// Its part of the status.
void PrintStream(const Json& stream);

}  // namespace forebay::cli
