# A project of somebody else's, which scripts/test-packages builds outside the checkout.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(RBM_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(rbm GIT_REPOSITORY ${RBM_GIT_URL} GIT_TAG ${RBM_GIT_TAG})
  FetchContent_MakeAvailable(rbm)
else()
  find_package(rbm 0.1 REQUIRED COMPONENTS ${RBM_COMPONENTS})
endif()

add_executable(consumer consumer.cc)
target_link_libraries(consumer PRIVATE rbm::core)
if(RBM_COMPONENTS)
  add_executable(example example.cc)
  target_link_libraries(example PRIVATE rbm::client)
endif()
