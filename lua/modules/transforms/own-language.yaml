about: Keeps only the frames of Python, Ruby and the like, so that native code's cost goes to the script that ran it
rules:
  - { language: [native, kernel], hide: true }
examples:
  - stack:
      - main
      - { name: handle, language: python }
      - _PyEval_EvalFrameDefault
      - { name: vfs_read, in_kernel: true }
    gives: [handle]
