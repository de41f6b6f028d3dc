# Kinds of file that have no reader, so that one is named rather than taken for a faulty recipe.
# A file is of the first kind whose keys it all has. No recipe of ours has them.
- {keys: [resources, benchmark], is: &srt "a recipe of NVIDIA's srt-slurm"}
- {keys: [resources.gpu_type], is: *srt}
- {keys: [model.container], is: *srt}
- {keys: [backend.sglang_config, frontend], is: *srt}
- {keys: [steps], is: "a Buildkite pipeline in which no step runs vLLM's run-slurm-disagg-test.sh"}
- {keys: [jobs, "on"], is: a GitHub Actions workflow}
- {keys: [apiVersion, kind], is: a Kubernetes manifest}
- {keys: [context_servers, generation_servers], is: "a configuration of TensorRT-LLM's disaggregated server"}
- {keys: [model_name, tasks], is: "a configuration of vLLM's lm-eval-harness tests"}
- {keys: [common], is: "a list of vLLM's GSM8K configurations (give one of the files that it names)"}
- {keys: [task, dataset_path], is: a task of lm-eval}
