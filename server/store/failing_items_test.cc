#include "server/store/failing_items.h"

#include "server/explain/advance.h"
#include "server/history/nights.h"
#include "server/store/investigations.h"
#include "server/store/sweeps.h"
#include "tests/support/test_database.h"

namespace warpwatch {
namespace {

class FailingItems : public DatabaseTest {
 protected:
  // Calls TryStep once a second for two minutes, and returns the seconds at which the work ran.
  std::vector<int> TriesOf(const std::function<absl::Status()>& work) {
    std::vector<int> seconds;
    for (int second = 0; second < 120; ++second) {
      const ItemStep step{
          .kind = ItemKind::kNight,
          .item = 7,
          .work =
              [&] {
                seconds.push_back(second);
                return work();
              },
          .set_aside = [&](Transaction&, const std::string& error) { errors_.push_back(error); }};
      try {
        TryStep(database_, step).IgnoreError();
      } catch (const ProcessEnds&) {
        ++restarts_;
      }
      Advance(absl::Seconds(1));
    }
    return seconds;
  }

  // TryStep does not catch this, so the try never ends, as if the server had crashed.
  struct ProcessEnds {};

  Strings errors_;
  int restarts_ = 0;
};

TEST_F(FailingItems, WorkThatKeepsThrowingIsRetriedAndThenSetAsideOnce) {
  EXPECT_THAT(TriesOf([]() -> absl::Status { throw std::out_of_range("no such key"); }),
              ElementsAre(0, 1, 5, 21));
  EXPECT_THAT(errors_, ElementsAre(HasSubstr("no such key")));
}

TEST_F(FailingItems, WorkThatEndsTheProcessIsSetAsideToo) {
  TriesOf([]() -> absl::Status { throw ProcessEnds(); });
  EXPECT_EQ(restarts_, 4);
  EXPECT_THAT(errors_, ElementsAre(HasSubstr("the server stopped")));
}

TEST_F(FailingItems, AnOutageDoesNotCountAndASuccessClearsTheCount) {
  EXPECT_EQ(TriesOf([] { return absl::UnavailableError("down"); }).size(), 120);
  int calls = 0;
  TriesOf([&] { return ++calls % 3 == 0 ? absl::OkStatus() : Failure("now and then"); });
  EXPECT_THAT(errors_, IsEmpty());
}

TEST_F(FailingItems, DamagedNightsAndInvestigationsEndWithTheirErrorAndTheOthersGoOn) {
  const Parameter damaged = Parameter::Bytes("\xff\xff");
  const Parameter sweep = Parameter::Bytes(Proto<v1::Sweep>("name: 'b'").SerializeAsString());
  Must(database_.Query(
      "INSERT INTO jobs (suite, variants, submitter, plan) VALUES ('s', '{}', 'u', '')"));
  Must(database_.Query(R"(
      INSERT INTO investigations (job_id, facts, case_key, submitter)
      VALUES (1, $1, 'a', 'u'), (1, '', 'b', 'u'))",
                       {damaged}));
  Must(database_.Query(R"(
      INSERT INTO nights (sweep, definition, state) VALUES ('a', $1, 'running'), ('b', $2, 'confirming'))",
                       {damaged, sweep}));
  for (int pass = 0; pass < 4; ++pass) {
    EXPECT_THAT(ErrorOf(AdvanceInvestigations(database_)), HasSubstr("investigation 1"));
    EXPECT_THAT(ErrorOf(AdvanceNights(database_, "")), HasSubstr("night 1"));
    EXPECT_EQ(Must(LoadInvestigation(database_, 2, false)).report.state(), v1::JOB_STATE_FINISHED);
    EXPECT_EQ(Must(LoadNight(database_, 2)).night.state(), v1::NIGHT_STATE_ENDED);
    Advance(absl::Minutes(1));
  }
  const v1::GetInvestigationResponse investigation =
      Must(LoadInvestigation(database_, 1, false)).report;
  EXPECT_EQ(investigation.state(), v1::JOB_STATE_FINISHED);
  EXPECT_THAT(investigation.error(), HasSubstr("Case is damaged"));
  const v1::Night night = Must(LoadNight(database_, 1)).night;
  EXPECT_EQ(night.state(), v1::NIGHT_STATE_ENDED);
  EXPECT_EQ(night.sweep(), "a");
  EXPECT_THAT(night.error(), HasSubstr("Sweep is damaged"));
  EXPECT_EQ(ErrorOf(AdvanceInvestigations(database_)), "");
  EXPECT_EQ(ErrorOf(AdvanceNights(database_, "")), "");
}

}  // namespace
}  // namespace warpwatch
