#pragma once

#include <filesystem>
#include <string>

// What the supervisor and the engine process agree on.
//
// They share a packet socket. The supervisor sends an Assignment, the engine answers kReady once it takes queries, and
// the supervisor may send kStop. When the supervisor's end closes, the engine exits at once.
namespace forebay::engine {

// Where the engine finds the sockets that it inherits.
inline constexpr int kListenerFd = 3;
inline constexpr int kLifelineFd = 4;

inline constexpr char kReady = 'R';
inline constexpr char kStop = 'S';

// The engine's exit code when ClickHouse itself will not open the directory.
inline constexpr int kExitDamaged = 3;

struct Assignment {
  std::filesystem::path directory;  // Absolute.
  std::string admin_password;
};

void SendAssignment(int lifeline, const Assignment& assignment);
Assignment ReceiveAssignment(int lifeline);

// Does nothing if the other side is gone.
void SendSignal(int lifeline, char signal);
// Blocks. Returns 0 if the other side is gone.
char ReceiveSignal(int lifeline);

}  // namespace forebay::engine
