"""One adapter a family. These modules are imported only in the model process."""
