# rattler-build recipe for the Python package and the `adagrow` command. `./dev conda` builds it.
package:
  name: adagrow
  version: 0.1.0

source:
  path: ..

build:
  number: 0
  # conda-forge has neither FarmHash nor Gloo, so the build uses the system's if they are installed.
  script: >-
    $PYTHON -m pip install . --no-deps --no-build-isolation --verbose
    -Ccmake.define.CMAKE_PREFIX_PATH=$PREFIX

requirements:
  build:
    - gxx 16.*
    - cmake >=4.4
    - ninja
  host:
    - python 3.12.*
    - pip
    - nanobind
    - scikit-build-core
    - cli11
    - cpp-httplib
    - expat
    - fmt
    - icu
    - indicators
    - libabseil
    - libarrow >=25
    - libcrc32c
    - libhwy >=1.4
    - liblightgbm >=4
    - libparquet
    - libprotobuf
    - libzip
    - nlohmann_json
    - onednn >=3
    - openssl
    - simdjson >=4.5
    - tomlplusplus
    - xxhash
  run:
    - python
    - numpy >=1.26
    - pandas >=2.2
    - scikit-learn >=1.6
    - ${{ pin_compatible('liblightgbm') }}
    - ${{ pin_compatible('tomlplusplus') }}

tests:
  - python:
      imports: [adagrow._core]
  - script: adagrow --version

about:
  license: Apache-2.0
  license_file: LICENSE
  summary: AutoML for tables, with ensembles of networks and trees grown by AdaNet
