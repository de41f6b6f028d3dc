# Made up, in the shape of a config of vLLM's GSM8K test.
model_name: org/small
accuracy_threshold: 0.4
num_questions: 300
num_fewshot: 3
max_model_len: 4096
