#include "base/secrets.h"

#include <random>

#include "support/property.h"

namespace evalbisect {
namespace {

// Each has SECRET where one stands.
const Strings kSecretSettings{
    R"({"HF_TOKEN": "SECRET"})",
    R"({"HF_TOKEN_RO": "SECRET"})",
    R"({"PGPASSWORD": "SECRET", "SSHPASS": "SECRET", "HF_TOKENS": "a,SECRET"})",
    R"(["--cfg", "{\"credentials\":{\"user\":\"u\",\"pw\":\"SECRET\"}}"])",
    R"({"MY_TOKEN2": "SECRET"})",
    R"({"body": {"accessToken": "SECRET"}})",
    R"({"credentials": {"anything": "SECRET"}})",
    R"({"api_key": "${KEY:-SECRET}"})",
    R"({"path": "${HF_TOKEN:-SECRET}"})",
    R"({"INDEX": "https://SECRET@host/simple"})",
    R"({"INDEX": "https://me:SECRET@host:8080/a.git@main"})",
    R"({"INDEX": "https://me:a/SECRET@host/simple"})",
    R"({"path": "https://host/m.gguf?download=true&X-Amz-Signature=SECRET"})",
    R"({"path": "https://host/m.gguf?sig=SECRET&download=true"})",
    R"({"OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20SECRET"})",
    R"({"OTEL_EXPORTER_OTLP_HEADERS": "team=a,x-api-key=SECRET"})",
    R"(["--header", "Authorization: Bearer SECRET"])",
    R"(["--api-key", "first", "SECRET", "--tp", "8"])",
    R"(["--api-key=SECRET"])",
    R"(["-e", "HF_TOKEN=SECRET"])",
    R"(["--config", "{\"s3\": {\"secret\": \"SECRET\"}}"])",
    R"({"flags": "--tp 8 --enforce-eager --api-key first SECRET --seed 1"})",
    R"({"run_options": "--env=HF_TOKEN=SECRET --shm-size 8g"})",
    R"({"command": "export GH_TOKEN='SECRET'\npip install ."})",
    R"({"command": "curl -u me:SECRET https://host/x && docker login -u me -p SECRET host"})"};

TEST(Secrets, AreFoundByNameAndPlaceWhateverTheirShape) {
  for (const char* secret : {"abc12", "hunter", "73914628", "p@ss.word-1"}) {
    for (const std::string& form : kSecretSettings) {
      if (contains(secret, "@") && contains(form, "://SECRET")) continue;
      const std::string shown = dump_json(redact_settings(Json::parse(replace_all(form, "SECRET", secret))));
      EXPECT_FALSE(contains(shown, secret) || contains(shown, "word-1")) << shown;
    }
  }
  EXPECT_EQ(redact_settings({{"HF_TOKEN", 12345678}})["HF_TOKEN"], "***");
  EXPECT_EQ(redact_variable("OTEL_EXPORTER_OTLP_HEADERS", "x-team=abc123,env=ci"), "x-team=***,env=ci");
  EXPECT_EQ(redact_variable("PROXY", "bob:abc12@proxy.invalid:3128"), "bob:***@proxy.invalid:3128");
  EXPECT_EQ(redact_variable("LICENSE", "Zqc8-k8Jd-93hF-s0Pq"), "***");
  EXPECT_EQ(redact_variable("", R"({"credentials":{"pw":"abc12"}})"), R"({"credentials":{"pw":"***"}})");
  EXPECT_EQ(redact_variable("ANYTHING", "0123456789abcdef0123456789abcdef"), "***");
}

TEST(Secrets, AreFoundByShapeWhateverTheirName) {
  std::mt19937 draw(1);
  const std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
  int missed = 0;
  for (int i = 0; i < 1000; ++i) {
    std::string token;
    while (token.size() < 32) token += digits[draw() % digits.size()];
    missed += contains(redact_variable("ANYTHING", "--x " + token), token) ? 1 : 0;
    EXPECT_EQ(redact("got hf_" + token + "."), "got ***.");
  }
  EXPECT_LT(missed, 20);
}

TEST(Secrets, LeaveOrdinarySettingsAlone) {
  const Json settings = Json::parse(R"({
    "env": {"MORI_MAX_DISPATCH_TOKENS_DECODE": "16384", "HF_TOKEN_PATH": "/run/token", "HF_TOKEN": "${HF_TOKEN}",
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1", "SGLANG_PER_TOKEN_GROUP_QUANT": "fp8e4m3", "TMPDIR": "/tmp/aB3dE9xYz1Qq7Lm0Pp2R",
            "GOOGLE_APPLICATION_CREDENTIALS": "/etc/gcp.json", "AITER": "0123456789abcdef0123456789abcdef01234567",
            "CUDA_VISIBLE_DEVICES": "GPU-01234567-89ab-cdef-0123-456789abcdef", "PWD": "/work"},
    "image": "registry:5000/vllm@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
    "model": "meta-llama/Meta-Llama-3.1-405B-Instruct-FP8",
    "flags": "--max-num-batched-tokens 8192 --think-end-token </think> --tokenizer a/b --key-cache-dtype fp8_e4m3",
    "list": ["--hf-overrides", "{\"architectures\": [\"DeepseekV3ForCausalLMNextN\"], \"bos_token_id\": 151643}",
             "-cc.pass_config.fuse_allreduce_rms=true", "--speculative-token-map", "maps/freq32768.pt"],
    "version": {"path": "/version", "key": "internal_states.0.avg_spec_accept_length"},
    "ssh_options": "-o StrictHostKeyChecking=no -o PasswordAuthentication=no",
    "command": "pip install git+https://host/a.git@main ssh://git@host/b.git && login -p \"$PW\" --token $TOKEN",
    "url": "http://${HOST}:${PORT}/v1@2?download=true"})");
  EXPECT_EQ(redact_settings(settings).dump(1), settings.dump(1));
  for (const char* line :
       {"Prefill batch, #new-token: 123456, #cached-token: 0, token usage: 0.00",
        "api_key=None, eos_token='<|im_end|>', cache_key=0123456789abcdef0123456789abcdef"})
    EXPECT_TRUE(secrets_in_log(line).empty()) << line;
}

TEST(Secrets, APlainValueNeverRewritesOurOwnWords) {
  for (const char* value :
       {"nightly", "accuracy_regression", "0123456789abcdef", "20261027-081502-8f3a1c", "123456"}) {
    register_secret(value);
    EXPECT_EQ(redact(value), value);
    EXPECT_EQ(redact_message(std::string("bad key ") + value), "bad key ***");
  }
  EXPECT_EQ(redact_content("a nightly 123456"), "a nightly 123456");
}

TEST(Secrets, AreFoundWhateverSurroundsThem) {
  EXPECT_PROPERTY([] {
    const auto words = rc::gen::container<Strings>(rc::gen::element<std::string>(
        "--tp", "8", "--api-key", "A=b", "TOKEN=c", "'d e'", "https://host/", "${X}", "{\"f\": [1]}"));
    const auto secret =
        *rc::gen::element<std::string>(" --api-key x7k2q ", " HF_TOKEN=x7k2q ", " http://u:x7k2q@h ");
    RC_ASSERT(!contains(redact_variable("", join(*words, " ") + secret + join(*words, " ")), "x7k2q"));
  });
}

}  // namespace
}  // namespace evalbisect
