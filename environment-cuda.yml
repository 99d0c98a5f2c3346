# What the CUDA back end is built and tested with: headers, NVRTC and cuobjdump. Nothing links
# against them, and none needs a GPU. `./dev` installs these packages without their dependencies,
# which spares a gigabyte of cuBLAS and cuDNN that only a GPU can use.
channels:
  - conda-forge
dependencies:
  # Tools
  - cuda-nvrtc=12.9.86
  - cuda-cuobjdump=12.9.82
  - cuda-nvdisasm=12.9.88
  # Headers
  - cuda-nvrtc-dev=12.9.86
  - cuda-cudart-dev_linux-64=12.9.79
  - cuda-crt-dev_linux-64=12.9.86
  - cuda-cccl_linux-64=12.9.27
  - cuda-driver-dev_linux-64=12.9.79
  - libcublas-dev=12.9.2.10
  - libcudnn-dev=9.10.2.21
  - nccl=2.32.3.1
