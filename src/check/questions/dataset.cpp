#include "check/questions/dataset.h"

#include <fmt/format.h>

#include <map>
#include <mutex>

#include "base/environment.h"
#include "base/hash.h"
#include "base/http.h"
#include "base/json.h"
#include "base/progress.h"
#include "base/unicode.h"
#include "check/questions/question_file.h"

namespace evalbisect {

const std::map<std::string, std::string_view>& dataset_files();  // Generated from datasets/.

namespace {

std::string download_gsm8k(const std::string& url, const std::string& hash) {
  say("Downloading " + url);
  HttpResponse reply = fetch({.url = url, .timeout = 300, .follow_redirects = true, .use_proxy = true});
  if (reply.ok() && sha256(reply.body) == hash) return std::move(reply.body);
  throw std::runtime_error(
      fmt::format("cannot get GSM8K from {}: {}. Set EVALBISECT_DATASETS to a folder that holds "
                  "gsm8k/test.jsonl and gsm8k/train.jsonl",
                  url, reply.ok() ? "its SHA-256 is not the manifest's" : reply.describe()));
}

std::string question_file_bytes(const fs::path& path, const Position& asked_at) {
  if (fs::exists(path)) return read_file(path, kMaxDatasetBytes);
  throw InputError(asked_at,
                   fmt::format("there is no dataset {}. Only gsm8k, smoke and needle are built in; for any "
                               "other, download its Parquet, CSV or JSON Lines file and give the path",
                               path.string()));
}

}  // namespace

std::string gsm8k_file(const std::string& file) {
  const Json manifest = Json::parse(dataset_files().at("manifest.json")).at("gsm8k");
  const std::string hash = manifest.at("sha256").at(file);
  if (const fs::path folder = env_value("EVALBISECT_DATASETS"); !folder.empty()) {
    const fs::path path = folder / "gsm8k" / file;
    if (fs::exists(path)) {
      std::string text = read_file(path, kMaxDatasetBytes);
      if (sha256(text) == hash) return text;
      text = std::string(trim(replace_all(decode_text(std::move(text)), "\n\n", "\n"))) + "\n";
      if (sha256(text) == hash) return text;
      throw InputError({path},
                       fmt::format("is not GSM8K's {}, whose SHA-256 is {}; give questions of your own as "
                                   "eval.dataset or --dataset",
                                   file, hash));
    }
    warn(fmt::format("EVALBISECT_DATASETS is set, but {} does not exist", path.string()));
  }
  const fs::path cached = cache_dir() / "datasets/gsm8k" / file;
  if (auto text = try_read_file(cached); text && sha256(*text) == hash) return std::move(*text);
  const std::string mirror = env_value("EVALBISECT_GSM8K_URL");
  std::string text =
      download_gsm8k((mirror.empty() ? json_string(manifest, "address") : mirror) + "/" + file, hash);
  try {
    write_file(cached, text);
  } catch (const std::system_error& error) {
    warn(fmt::format("GSM8K will be downloaded again next time: {}", error.what()));
  }
  return text;
}

std::shared_ptr<const Dataset> load_dataset(const std::string& name, const Position& asked_at) {
  static std::mutex mutex;
  static std::map<std::string, std::shared_ptr<const Dataset>> loaded;
  const std::scoped_lock lock(mutex);
  auto& dataset = loaded[name];
  if (dataset) return dataset;
  std::string text = name == "gsm8k"         ? gsm8k_file("test.jsonl")
                     : name == "gsm8k-train" ? gsm8k_file("train.jsonl")
                     : name == "smoke"       ? std::string(dataset_files().at("smoke.jsonl"))
                                             : question_file_bytes(name, asked_at);
  return dataset = std::make_shared<const Dataset>(parse_dataset(std::move(text), name));
}

}  // namespace evalbisect
