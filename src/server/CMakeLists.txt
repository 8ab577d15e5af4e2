forebay_module(server USES pipeline engine LIBRARIES httplib::httplib)
