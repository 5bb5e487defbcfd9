#include "client/toolkits/mirror.h"

#include <curl/curl.h>

#include <array>
#include <memory>

#include "lib/url/url.h"

namespace warpwatch {
namespace {

absl::Status Download(const std::string& url, const ByteSink& sink) {
  struct Transfer {
    const ByteSink& sink;
    absl::Status status;
  } transfer{sink};
  const curl_write_callback write = [](char* bytes, std::size_t, std::size_t size, void* data) {
    Transfer& state = *static_cast<Transfer*>(data);
    state.status = state.sink({bytes, size});
    return state.status.ok() ? size : 0;
  };
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  std::array<char, CURL_ERROR_SIZE> error{};
  curl_easy_setopt(curl.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_ERRORBUFFER, error.data());
  curl_easy_setopt(curl.get(), CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_CONNECTTIMEOUT, 30L);
  // Give up if the transfer stays below one byte per second for a minute.
  curl_easy_setopt(curl.get(), CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_LOW_SPEED_TIME, 60L);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, write);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &transfer);
  const CURLcode code = curl_easy_perform(curl.get());
  RETURN_IF_ERROR(transfer.status);
  if (code != CURLE_OK) return Failure("cannot fetch {}: {}", url, error.data());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> Mirror::Index() const {
  if (IsUrl()) return Fetch("");
  if (!IsFolder(location_)) return BadInput("{} is neither a URL nor a folder", location_);
  std::string names;
  for (const fs::path& path : ListFolder(location_)) names += path.filename().string() + "\n";
  return names;
}

absl::Status Mirror::Fetch(const std::string& path, const ByteSink& sink) const {
  if (IsUrl()) {
    ASSIGN_OR_RETURN(const std::string url, UrlInFolder(location_, path));
    return Download(url, sink);
  }
  const fs::path at_top = location_ / fs::path(path).filename();
  return ReadChunks(IsFile(at_top) ? at_top : fs::path(location_) / path, sink);
}

absl::StatusOr<std::string> Mirror::Fetch(const std::string& path) const {
  std::string bytes;
  RETURN_IF_ERROR(Fetch(path, [&](std::string_view piece) {
    bytes += piece;
    return absl::OkStatus();
  }));
  return bytes;
}

}  // namespace warpwatch
