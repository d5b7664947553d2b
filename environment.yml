# Everything that ./dev needs to build, test and lint adagrow.
name: adagrow
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - gxx =16
  - cmake >=4.4
  - ninja
  - ccache
  # Libraries
  - onednn >=3
  - libhwy >=1.4
  - libarrow >=25
  - libparquet
  - icu
  - cli11
  - tomlplusplus
  - nlohmann_json
  - simdjson >=4.5
  - fmt
  - indicators
  - xxhash
  - liblightgbm >=4
  - libabseil
  - libprotobuf
  - libcrc32c
  - cpp-httplib
  - openssl
  - libzip
  - expat
  - nanobind
  - scikit-build-core
  # Tests and lint
  - gtest
  - gmock
  - rapidcheck
  - clang-tools =22
  - clang-22
  - python =3.12
  - pytest
  - pytest-xdist
  - ruff
  - mypy
  - shellcheck
  - mpich
  - seaweedfs
  # The demo, and independent truths for tests and benchmarks
  - numpy
  - pandas
  - polars
  - pyarrow
  - scikit-learn
  - lightgbm
  - safetensors
  # conda-forge's TensorBoard and ONNX need another Protobuf than Arrow does.
  - pip
  - pip: [tensorboard, onnx, onnxruntime, ray, xlsxwriter]
