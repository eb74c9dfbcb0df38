"""lm-evaluation-harness: public benchmarks and your own tasks, on a Hugging Face model or an endpoint."""
