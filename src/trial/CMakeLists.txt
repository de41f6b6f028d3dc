add_layer(trial)
file(GLOB script_parts script/*.sh script/*.py)
embed_files(eb_trial stand_alone_files ${script_parts})
