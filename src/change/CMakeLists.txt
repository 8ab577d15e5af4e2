forebay_module(change USES base)
