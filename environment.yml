# The compilers and libraries that rap is built with. tools/env.sh turns this
# file into a conda environment, in a cache folder keyed by its content.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gcc_linux-64=14
  - gxx_linux-64=14
  - sysroot_linux-64=2.28  # so that a build also runs on older cluster nodes
  - cmake=4.*
  - ninja=1.*
  - pkg-config
  - patchelf
  - onednn=3.13.*=omp*
  - hdf5=1.14.*=nompi*
  - libpng=1.6.*
  - libjpeg-turbo=3.*
  - libtiff=4.*
  - libwebp-base=1.*
  - libcurl=8.*
  - openssl=3.*
  - jansson=2.*
  - protobuf-c=1.5.*
  - yaml=0.2.*
  - zlib=1.*
  - python=3.12.*
  - pip
