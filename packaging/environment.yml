# Packages that `./dev wheel` and `./dev conda` need in addition to the main environment.
name: adagrow-packaging
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python =3.11 # Debian 12's version. Later versions load the main build's stable-ABI extension.
  - pip
  - wheel
  - nanobind
  - scikit-build-core
  - patchelf
  - rattler-build
