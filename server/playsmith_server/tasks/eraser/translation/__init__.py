"""cae, pix2pix and sagan: image-to-image translation, which redraws the whole frame."""
