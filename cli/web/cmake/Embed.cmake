# cmake -DASSETS=NAME=FILE;... -DLICENCES=FILE;... -DOUTPUT=FILE -P Embed.cmake
#
# Writes the definitions for html.hpp.

set(code "#include \"web/html.hpp\"\n\nnamespace flowrun::web {\n\n")
string(APPEND code "std::vector<Asset> assets() {\n  return {\n")
foreach(asset IN LISTS ASSETS)
  string(REGEX MATCH "^([^=]+)=(.+)$" asset "${asset}")
  file(READ ${CMAKE_MATCH_2} content)
  string(APPEND code "{\"${CMAKE_MATCH_1}\", R\"flowrun(${content})flowrun\"},\n")
endforeach()

string(APPEND code "};\n}\n\nstd::string_view licences() {\n  return R\"flowrun(")
foreach(licence IN LISTS LICENCES)
  cmake_path(GET licence PARENT_PATH folder)
  cmake_path(GET folder FILENAME package)
  file(READ ${licence} content)
  string(APPEND code "\nThis file includes ${package}:\n\n${content}")
endforeach()
file(WRITE ${OUTPUT} "${code})flowrun\";\n}\n\n}  // namespace flowrun::web\n")
