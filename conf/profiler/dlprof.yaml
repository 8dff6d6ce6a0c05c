# NVIDIA DLProf, whose last release is 1.8.0. {mode} is pytorch for a PyTorch entry, else simple.
defaults: [framework, _self_]

name: dlprof
command: [dlprof, "--mode={mode}", "--reports=summary,detail,iteration,kernel", "--output_path={folder}"]
install: >-
  DLProf ended with 1.8.0 in December 2021, and PyPI's nvidia-dlprof is only a placeholder. Build
  the entry on an image of that time that has it, or use profiler=framework or profiler=nsys.
