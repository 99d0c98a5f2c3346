# The browser in which tests open the page of `ingot inspect --html`. It lives apart from
# environment.yml, a change to which rebuilds everything.
channels:
  - conda-forge
dependencies:
  - firefox=157.0
  - gtk3=3.24.*
  - alsa-lib=1.2.*
  - geckodriver=0.37.1
