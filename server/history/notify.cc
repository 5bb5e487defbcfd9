#include "server/history/notify.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <curl/curl.h>
#include <google/protobuf/struct.pb.h>
#include <openssl/hmac.h>

#include "lib/report/json.h"
#include "lib/report/regressions.h"
#include "server/store/regressions.h"
#include "server/store/webhooks.h"

namespace warpwatch {
namespace {

// A receiver can ask the farm for the rest.
constexpr int kMaxKernels = 100;

void Queue(Transaction& transaction, const std::string& suite, const std::string& number,
           const v1::Notification& notification) {
  // Escaped as Slack asks, so that a kernel's name is neither a link nor a mention.
  google::protobuf::Struct slack;
  (*slack.mutable_fields())["text"].set_string_value(
      absl::StrReplaceAll(notification.text(), {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}}));
  (*slack.mutable_fields())["mrkdwn"].set_bool_value(false);
  QueueDeliveries(transaction, suite, fmt::format("{}-{}", notification.event(), number),
                  ToJson(notification), ToJson(slack));
}

std::string Signature(const Delivery& delivery) {
  std::string mac(32, '\0');
  HMAC(EVP_sha256(), delivery.secret.data(), static_cast<int>(delivery.secret.size()),
       reinterpret_cast<const unsigned char*>(delivery.body.data()), delivery.body.size(),
       reinterpret_cast<unsigned char*>(mac.data()), nullptr);
  return "sha256=" + absl::BytesToHexString(mac);
}

absl::Status Post(const Delivery& delivery) {
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(nullptr, curl_slist_free_all);
  for (const std::string& header : Strings{"Content-Type: application/json",
                                           "Expect:", "X-Warpwatch-Delivery: " + delivery.subject,
                                           "X-Warpwatch-Signature: " + Signature(delivery)})
    headers.reset(curl_slist_append(headers.release(), header.c_str()));
  const curl_write_callback discard = [](char*, std::size_t, std::size_t size, void*) {
    return size;
  };
  curl_easy_setopt(curl.get(), CURLOPT_URL, delivery.url.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl.get(), CURLOPT_POSTFIELDS, delivery.body.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, discard);
  curl_easy_setopt(curl.get(), CURLOPT_TIMEOUT, 10L);
  curl_easy_setopt(curl.get(), CURLOPT_NOSIGNAL, 1L);
  if (const CURLcode code = curl_easy_perform(curl.get()); code != CURLE_OK)
    return Failure("{}", curl_easy_strerror(code));
  long status = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &status);
  return status / 100 == 2 ? absl::OkStatus() : Failure("it answered with HTTP status {}", status);
}

// `news` follows the regression's number and suite.
v1::Notification NotificationOf(const char* event, const v1::Regression& regression,
                                const char* news) {
  v1::Notification notification;
  notification.set_event(event);
  notification.set_text(fmt::format(
      "Regression {} in {}{}: {}\n{}", regression.regression(), regression.suite(), news,
      Headline(regression),
      regression.url().empty() ? fmt::format("warpwatch regressions {}", regression.regression())
                               : regression.url()));
  *notification.mutable_regression() = regression;
  auto& kernels = *notification.mutable_regression()->mutable_kernels();
  if (kernels.size() > kMaxKernels)
    kernels.DeleteSubrange(kMaxKernels, kernels.size() - kMaxKernels);
  return notification;
}

}  // namespace

void NotifyOfRegression(Transaction& transaction, const v1::Regression& regression) {
  MarkAnnounced(transaction, regression.regression(), Headline(regression));
  Queue(transaction, regression.suite(), std::to_string(regression.regression()),
        NotificationOf("regression", regression, ""));
}

void NotifyOfChange(Transaction& transaction, const v1::Regression& regression) {
  // It can happen more than once to a regression.
  const std::string id = fmt::format("{}-{}", regression.regression(), regression.events_size());
  if (regression.closure() == v1::CLOSURE_WITHDRAWN) {
    Queue(transaction, regression.suite(), id, NotificationOf("withdrawn", regression, ""));
  } else if (regression.closure() == v1::CLOSURE_UNSPECIFIED) {
    Queue(transaction, regression.suite(), id,
          NotificationOf("reopened", regression, " is reopened"));
  }
}

void NotifyOfNight(Transaction& transaction, const v1::Night& night, const std::string& web_url) {
  v1::Notification notification;
  notification.set_event("digest");
  notification.set_text(DescribeNight(night) + web_url);
  *notification.mutable_night() = night;
  Queue(transaction, night.suite(), std::to_string(night.night()), notification);
}

absl::StatusOr<bool> DeliverNext(Database& database) {
  ASSIGN_OR_RETURN(const std::optional<Delivery> delivery, LeaseDelivery(database));
  if (delivery) RETURN_IF_ERROR(EndDelivery(database, *delivery, Post(*delivery)));
  return delivery.has_value();
}

}  // namespace warpwatch
