#include "base/http.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/environment.h"
#include "base/interrupt.h"
#include "base/secrets.h"
#include "base/unicode.h"

namespace evalbisect {

// One request on its way, with everything that libcurl points to.
class HttpExchange {
 public:
  HttpExchange(HttpRequest request, HttpLoop::Callback done)
      : request_(std::move(request)), done_(std::move(done)) {
    if (!handle_) throw std::bad_alloc();
    set(CURLOPT_URL, request_.url.c_str());
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_USERAGENT, "evalbisect");
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(std::clamp(request_.timeout, 0.001, 2e6) * 1000));
    set(CURLOPT_UPLOAD_BUFFERSIZE, 16384L);
    set(CURLOPT_FOLLOWLOCATION, request_.follow_redirects ? 1L : 0L);
    set(CURLOPT_MAXREDIRS, 10L);
    set(CURLOPT_WRITEFUNCTION, &HttpExchange::on_body);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_HEADERFUNCTION, &HttpExchange::on_header);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_SOCKOPTFUNCTION, &HttpExchange::on_socket);
#if LIBCURL_VERSION_NUM >= 0x075500
    set(CURLOPT_PROTOCOLS_STR, "http,https");
#else
    set(CURLOPT_PROTOCOLS, static_cast<long>(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    set_route();
    if (request_.body) {
      set(CURLOPT_POSTFIELDS, request_.body->data());
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body->size()));
      add_header("Content-Type: application/json");
      add_header("Expect:");
    }
    for (const std::string& header : request_.headers) add_header(header);
    set(CURLOPT_HTTPHEADER, headers_.get());
  }

  CURL* handle() const { return handle_.get(); }

  void finish(CURLcode code) {
    if (thrown_) std::rethrow_exception(thrown_);
    response_.status = status();
    if (received_ > request_.max_bytes) {
      response_.failure = HttpResponse::Failure::kTooLarge;
      response_.error = fmt::format("the reply is larger than the limit of {} MiB", request_.max_bytes >> 20);
    } else if (code == CURLE_OPERATION_TIMEDOUT) {
      response_.failure = HttpResponse::Failure::kTimeout;
      response_.error = "timed out after " + format_duration(request_.timeout);
    } else if (code != CURLE_OK) {
      response_.failure = HttpResponse::Failure::kConnection;
      response_.error = error_[0] != 0 ? error_.data() : curl_easy_strerror(code);
    }
    done_(std::move(response_));
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(handle_.get(), option, value);
  }

  void set_route() {
    static const std::string no_proxy =
        "localhost,127.0.0.1,::1," + env_value("no_proxy") + "," + env_value("NO_PROXY");
    set(CURLOPT_NOPROXY, request_.use_proxy ? no_proxy.c_str() : "*");
    static const std::string certificates = env_value("SSL_CERT_FILE");
    if (!certificates.empty()) set(CURLOPT_CAINFO, certificates.c_str());
  }

  void add_header(const std::string& header) {
    if (header.find_first_of("\r\n") != std::string::npos) {
      throw std::invalid_argument("the value of the header " + header.substr(0, header.find(':')) +
                                  " has a line break");
    }
    headers_.reset(curl_slist_append(headers_.release(), header.c_str()));
  }

  int status() const {
    long code = 0;
    curl_easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &code);
    return static_cast<int>(code);
  }

  // Exceptions must not cross libcurl, so a sink's is kept for finish().
  static size_t on_body(char* data, size_t /*one*/, size_t size, HttpExchange* self) {
    self->received_ += size;
    if (self->received_ > self->request_.max_bytes) return 0;
    try {
      if (self->request_.sink && self->status() / 100 == 2) {
        self->request_.sink({data, size});
      } else if (!self->request_.sink || self->response_.body.size() < (1 << 20)) {
        self->response_.body.append(data, size);
      }
    } catch (...) {
      self->thrown_ = std::current_exception();
      return 0;
    }
    return size;
  }

  static size_t on_header(char* data, size_t /*one*/, size_t size, HttpExchange* self) {
    const std::string_view line(data, size);
    const size_t colon = line.find(':');
    if (line.starts_with("HTTP/")) {
      self->response_.headers.clear();
    } else if (colon != std::string_view::npos) {
      self->response_.headers[lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
    }
    self->received_ += size;
    return self->received_ > self->request_.max_bytes ? 0 : size;
  }

  static int on_socket(void* /*unused*/, curl_socket_t socket, curlsocktype /*purpose*/) {
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    return CURL_SOCKOPT_OK;
  }

  HttpRequest request_;
  HttpLoop::Callback done_;
  HttpResponse response_;
  size_t received_ = 0;
  std::exception_ptr thrown_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_{curl_easy_init(), curl_easy_cleanup};
};

struct HttpLoop::State {
  CURLM* multi = nullptr;
  std::map<CURL*, std::unique_ptr<HttpExchange>> exchanges;

  // Returns whether anything finished.
  bool advance() {
    int count = 0;
    curl_multi_perform(multi, &count);
    bool finished = false;
    while (const CURLMsg* message = curl_multi_info_read(multi, &count)) {
      const CURLcode code = message->data.result;
      const auto entry = exchanges.extract(message->easy_handle);
      curl_multi_remove_handle(multi, entry.key());
      entry.mapped()->finish(code);
      finished = true;
    }
    return finished;
  }
};

HttpLoop::HttpLoop() : state_(std::make_unique<State>()) {
  [[maybe_unused]] static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  state_->multi = curl_multi_init();
  if (state_->multi == nullptr) throw std::bad_alloc();
}

HttpLoop::~HttpLoop() {
  for (const auto& [handle, exchange] : state_->exchanges) curl_multi_remove_handle(state_->multi, handle);
  state_->exchanges.clear();
  curl_multi_cleanup(state_->multi);
}

void HttpLoop::start(HttpRequest request, Callback done) {
  auto exchange = std::make_unique<HttpExchange>(std::move(request), std::move(done));
  CURL* handle = exchange->handle();
  state_->exchanges.emplace(handle, std::move(exchange));
  curl_multi_add_handle(state_->multi, handle);
}

void HttpLoop::poll(double seconds, const std::vector<int>& fds) {
  throw_if_interrupted();
  if (state_->advance()) return;
  std::vector<curl_waitfd> watched;
  if (interrupt_fd() >= 0) watched.push_back({interrupt_fd(), CURL_WAIT_POLLIN, 0});
  for (const int fd : fds) watched.push_back({fd, CURL_WAIT_POLLIN, 0});
  const auto milliseconds = static_cast<int>(std::ceil(std::clamp(seconds, 0.0, 60.0) * 1000));
  curl_multi_poll(state_->multi, watched.data(), watched.size(), milliseconds, nullptr);
  throw_if_interrupted();
}

size_t HttpLoop::in_flight() const { return state_->exchanges.size(); }

std::string HttpResponse::describe() const {
  if (failure != Failure::kNone) return error;
  return fmt::format("HTTP {}{}{}", status, trim(body).empty() ? "" : ": ",
                     one_line(redact_message(body.substr(0, 4096)), 300));
}

HttpResponse fetch(HttpRequest request) {
  HttpLoop loop;
  HttpResponse result;
  loop.start(std::move(request), [&](HttpResponse response) { result = std::move(response); });
  while (loop.in_flight() > 0) loop.poll(1);
  return result;
}

std::string http_url(const std::string& host, int port) {
  return contains(host, ":") ? fmt::format("http://[{}]:{}", host, port)
                             : fmt::format("http://{}:{}", host, port);
}

}  // namespace evalbisect
