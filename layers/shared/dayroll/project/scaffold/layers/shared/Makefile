# `sam build` runs this from the top of the project. It makes the layer from the installed Dayroll.

build-Layer:
	dayroll build-layer "$(ARTIFACTS_DIR)"
