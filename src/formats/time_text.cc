#include "formats/time_text.h"

#include <chrono>

namespace forebay::formats {
namespace {

constexpr int64_t kNanosPerMinute = 60 * kNanosPerSecond;

// After a mistake it reads on, and `whole()` is false.
class TimeReader final {
 public:
  explicit TimeReader(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool whole() const { return valid_ && rest_.empty(); }
  [[nodiscard]] bool at_digit() const { return !rest_.empty() && rest_.front() >= '0' && rest_.front() <= '9'; }

  bool Skip(std::string_view any_of) {
    if (rest_.empty() || !any_of.contains(rest_.front())) return false;
    rest_.remove_prefix(1);
    return true;
  }

  // In days since 1970.
  int64_t Date() {
    const std::chrono::year year(Number(4, 9999));
    const bool separated = Skip("-/");
    const std::chrono::month month(Number(2, 12));
    valid_ &= Skip("-/") == separated;
    const std::chrono::year_month_day date(year, month, std::chrono::day(Number(2, 31)));
    valid_ &= date.ok();
    return valid_ ? std::chrono::sys_days(date).time_since_epoch().count() : 0;
  }

  int64_t Clock() {
    int64_t minutes = Number(2, 24) * 60;
    const bool separated = Skip(":");
    minutes += Number(2, 59);
    int64_t nanos = minutes * kNanosPerMinute;
    if (separated ? Skip(":") : at_digit()) {
      nanos += Number(2, 59) * kNanosPerSecond;
      if (Skip(".,")) nanos += Fraction();
    }
    valid_ &= nanos <= kNanosPerDay;
    return nanos;
  }

  // How far the zone is ahead of UTC.
  int64_t Zone() {
    Skip(" ");
    if (Skip("Zz") || SkipWord("UTC") || SkipWord("GMT")) {
      SkipZoneName();
      return 0;
    }
    const int sign = Skip("+") ? 1 : Skip("-") ? -1 : 0;
    if (sign == 0) return 0;
    int64_t seconds = Number(2, 23) * 3600;
    if (Skip(":") || at_digit()) seconds += Number(2, 59) * 60;
    if (Skip(":")) seconds += Number(2, 59);
    SkipZoneName();
    return sign * seconds * kNanosPerSecond;
  }

 private:
  int TakeDigit() {
    const int digit = rest_.front() - '0';
    rest_.remove_prefix(1);
    return digit;
  }

  int Number(int digits, int largest) {
    int number = 0;
    for (; digits > 0 && at_digit(); --digits) number = (number * 10) + TakeDigit();
    valid_ &= digits == 0 && number <= largest;
    return number;
  }

  int64_t Fraction() {
    valid_ &= at_digit();
    int64_t nanos = 0;
    for (int64_t place = kNanosPerSecond / 10; at_digit(); place /= 10) {
      const int digit = TakeDigit();
      valid_ &= place > 0 || digit == 0;
      nanos += digit * place;
    }
    return nanos;
  }

  bool SkipWord(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  // After the offset, Java writes "[Europe/Paris]" and Go " CEST".
  void SkipZoneName() {
    const bool go = Skip(" ") && rest_.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ") == std::string_view::npos;
    if (go || (rest_.starts_with('[') && rest_.ends_with(']'))) rest_ = {};
  }

  std::string_view rest_;
  bool valid_ = true;
};

}  // namespace

std::optional<Nanos> ParseMoment(std::string_view text) {
  TimeReader reader(text);
  Nanos nanos = Nanos{reader.Date()} * kNanosPerDay;
  if (reader.Skip("Tt ") || reader.at_digit()) {
    nanos += reader.Clock();
    nanos -= reader.Zone();
  } else {
    reader.Skip("Z");
  }
  return reader.whole() ? std::optional(nanos) : std::nullopt;
}

std::optional<Nanos> ParseTimeOfDay(std::string_view text) {
  TimeReader reader(text);
  const Nanos nanos = reader.Clock();
  return text.contains(':') && reader.Zone() == 0 && reader.whole() ? std::optional(nanos) : std::nullopt;
}

}  // namespace forebay::formats
