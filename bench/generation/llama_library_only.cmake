# llama-cpp-python forces the support library of llama.cpp's tools on. Nothing here uses it, and it
# takes longer to compile than all the rest.
set(LLAMA_BUILD_COMMON OFF)
