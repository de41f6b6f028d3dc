# Log signatures that every engine gets, after its own. Patterns are RE2; the first signature to match a line wins.
log:
  ignore:
    - '\b(User|Future|Runtime|\w*Deprecation)Warning: '
    - '"(GET|POST|PRI) \S+ HTTP/[\d.]+" \d{3}'
    - No available shared memory broadcast block # These two go on while vLLM's workers compile, or wait.
    - 'Avg prompt throughput:'
  progress: # aiter compiles a kernel on its first use, in silence for six minutes or more.
    - 'start build [\[/](?P<begins>[\w./-]+)'
    - '(?:finish|failed jit) build [\[/](?P<ends>[\w./-]+)'
  errors:
    - kind: port_in_use
      match: error while attempting to bind on address
      fatal: true
      infrastructure: true
    - kind: port_in_use
      match: ['(?i:address already in use)', EADDRINUSE]
      infrastructure: true
    - kind: no_device
      match:
        - 'lib(cuda|amdhip64)\.so[.\d]*: cannot open shared object file'
        - No (CUDA|HIP) GPUs are available
        - Found no NVIDIA driver
      infrastructure: true
    - kind: hardware
      match: [uncorrectable ECC error, GPU has fallen off the bus]
      infrastructure: true
    - kind: disk_full
      match: No space left on device
      infrastructure: true
    - kind: rdma
      match: [does not support the kernel ABI, 'availDevices\.size\(\) > 0', no active RDMA device]
      infrastructure: true
    - kind: build_lock # Healthy ranks print it too while another compiles, and then go on.
      match: waiting for baton release at
      infrastructure: true
    - kind: out_of_memory
      match: [(CUDA|HIP) out of memory, 'OutOfMemoryError:', Out of static heap memory, 'std::bad_alloc']
    - kind: illegal_access
      match: [an illegal memory access was encountered, hipErrorIllegalAddress, Memory access fault by GPU]
    - kind: wrong_gpu_build
      match: [device kernel image is invalid, no kernel image is available]
    - kind: collective
      match: [Watchdog caught collective operation timeout, NCCL error, ncclSystemError, ncclUnhandledCudaError]
    - kind: transfer
      match: Failed to register memory
    - kind: jit_build
      match: 'failed jit build \['
    - kind: bad_flag
      match: ['error: unrecognized arguments:', 'error: argument ', 'error: ambiguous option:', 'invalid choice:']
    - kind: missing_library
      match: ['(ImportError: |error while loading shared libraries: )\S+: cannot open shared object file']
    - kind: fatal_signal
      match: [Segmentation fault, 'Fatal Python error:', terminate called after throwing, "Assertion .* failed"]
