forebay_module(engine USES base LIBRARIES httplib::httplib ${CMAKE_DL_LIBS})
