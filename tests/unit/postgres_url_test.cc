#include <gtest/gtest.h>
#include <libpq-fe.h>

#include <filesystem>

#include "base/http_client.h"
#include "failure.h"
#include "postgres/url.h"
#include "property.h"

namespace forebay::postgres {
namespace {

// All that a user could see of the URL: its description, or else the refusal.
std::string Shown(const std::string& url) {
  try {
    return DescribeUrl(url);
  } catch (const Error& error) {
    return error.what();
  }
}

std::string Option(const std::string& url, std::string_view keyword) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(PQconninfoParse(url.c_str(), nullptr),
                                                                             PQconninfoFree);
  Ensure(options != nullptr);
  const PQconninfoOption* option = options.get();
  while (option->keyword != keyword) ++option;
  return option->val == nullptr ? "" : option->val;
}

TEST(PostgresUrl, DescriptionHasNoSecret) {
  for (const char* url :
       {"postgres://ann:secret@db:5433/shop", "postgresql://ann@db:5433/shop?password=secret&sslpassword=secret",
        "postgres://ann:se%40cr%2Fet@db:5433/shop?sslmode=require",
        "host=db port=5433 user=ann password='se cret' dbname=shop"}) {
    EXPECT_EQ(DescribeUrl(url), "postgres://ann@db:5433/shop");
  }
}

TEST(PostgresUrl, UnknownParameterIsNamedWithoutItsValue) {
  const std::string url = "postgres://ann:SECRET@db/shop?token=SECRET";
  EXPECT_TRUE(FailsWith(ErrorKind::kInvalid, "token", [&] { DescribeUrl(url); }));
  EXPECT_FALSE(Shown(url).contains("SECRET"));
}

TEST(PostgresUrl, PasswordThatShouldHaveBeenEscapedIsNeverShown) {
  const std::string_view marks = "@/?:%&=#,[ '";
  for (const char first : marks) {
    for (const char second : marks) {
      for (const char* start : {"", "SECRET", "4321"}) {
        const std::string url = std::format("postgres://ann:{}{}SECRET{}SECRET@db/shop", start, first, second);
        const std::string shown = Shown(url);
        EXPECT_FALSE(shown.contains("SECRET") || shown.contains("4321")) << url << " gave " << shown;
      }
    }
  }
}

TEST(PostgresUrl, InvalidOneIsRefusedWithoutBeingRepeated) {
  for (const char* url :
       {"", "mysql://ann:SECRET@db/shop", "SECRET", "host=db password='SECRET", "host=db password=two SECRET"}) {
    EXPECT_TRUE(FailsWith(ErrorKind::kInvalid, "not valid", [&] { DescribeUrl(url); })) << url;
    EXPECT_FALSE(Shown(url).contains("SECRET")) << url;
  }
}

RC_GTEST_PROP(PostgresUrl, PinningKeepsAnyPassword, ()) {
  const auto password =
      *rc::gen::nonEmpty(rc::gen::container<std::string>(rc::gen::elementOf(std::string("a'\\ =@/%\n"))));
  const std::string pinned = PinUrl(std::format("postgres://ann:{}@db/shop", UrlEncode(password)));
  RC_ASSERT(Option(pinned, "password") == password);
  RC_ASSERT(Option(pinned, "host") == "db");
}

TEST(PostgresUrl, PinningMakesFileNamesAbsolute) {
  const std::string pinned = PinUrl("postgres://db/shop?sslkey=my.key&sslrootcert=system");
  EXPECT_EQ(Option(pinned, "sslkey"), std::filesystem::current_path() / "my.key");
  EXPECT_EQ(Option(pinned, "sslrootcert"), "system");
}

}  // namespace
}  // namespace forebay::postgres
